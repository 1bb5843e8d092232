// The settings of the Write view, which are kept in the browser's storage.

import { settings } from "./api.js";
import { getElement, setText } from "./dom.js";
import { splitCommaSeparated } from "./format.js";

const OPTIONS_STORAGE_KEY = "textgen.steering";

const form = getElement("generation-form");
export const fields = form.elements;

let areOptionsRestored = false;

/** Fill in the form with the saved options, the first time that it is called. */
export function restoreOptions() {
  if (areOptionsRestored) return;
  areOptionsRestored = true;
  fields.form.append(...settings.forms.map(name => new Option(name)));
  const savedValues = JSON.parse(localStorage.getItem(OPTIONS_STORAGE_KEY));
  const values = { temperature: settings.temperature, ...savedValues };
  for (const [name, value] of Object.entries(values)) fields[name].value = value;
  renderTemperature();
}

/** Offer the selected model's `labels` as styles, and select the one that was last used with it. */
export function renderLabelSelect(labels) {
  const savedLabel = localStorage.getItem(getLabelStorageKey());
  const options = labels.map(String).map(label =>
    new Option(label, label, false, label === savedLabel));
  fields.label.replaceChildren(new Option("any", ""), ...options);
  getElement("label-field").hidden = labels.length === 0;
}

export function getRequestFields() {
  return {
    model: fields.model.value,
    temperature: Number(fields.temperature.value),
    label: fields.label.value || null,
    about: fields.about.value.trim() || null,
    form: fields.form.value || null,
    rhyme: fields.rhyme.value.trim() || null,
    include: splitCommaSeparated(fields.include.value),
    ban: splitCommaSeparated(fields.ban.value),
  };
}

function getLabelStorageKey() {
  return `textgen.label.${fields.model.value}`;
}

function saveOptions() {
  const { model: _model, label: _label, ...values } = Object.fromEntries(new FormData(form));
  localStorage.setItem(OPTIONS_STORAGE_KEY, JSON.stringify(values));
}

function renderTemperature() {
  setText("temperature-value", Number(fields.temperature.value).toFixed(2));
}

fields.label.addEventListener("input", () => {
  localStorage.setItem(getLabelStorageKey(), fields.label.value);
});
form.addEventListener("input", () => {
  saveOptions();
  renderTemperature();
});
form.onsubmit = event => event.preventDefault();
