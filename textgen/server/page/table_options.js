// The fields that say how to read a file, which the Learn and Classify views share.

import { createElement } from "./dom.js";

const FILE_SPECIFIC_FIELD_NAMES = [
  "text_column", "label_column", "encoding", "delimiter", "sheet", "lines", "no_labels",
];
const COLUMN_SELECTOR = "select[name$=_column]";
const COLUMN_JOINER = "+";
const TYPING_DEBOUNCE_MS = 400;

/** Clear the fields of `form` that were set for the previous file. */
export function resetFileOptions(form) {
  for (const name of FILE_SPECIFIC_FIELD_NAMES) setFieldValue(form.elements[name], "");
  renderColumnSelects(form, []);
}

/** Set `field`, if the form has it. A select gets an option for `value`. */
export function setFieldValue(field, value) {
  if (field?.type === "checkbox") field.checked = Boolean(value);
  else if (field?.type === "select-one") renderColumnSelect(field, [], value);
  else if (field) field.value = value;
}

/** Offer `columnNames` in each column field of `form`, and keep what is selected. */
export function renderColumnSelects(form, columnNames) {
  for (const select of form.querySelectorAll(COLUMN_SELECTOR)) {
    renderColumnSelect(select, columnNames, select.value);
  }
}

function renderColumnSelect(select, columnNames, selectedValue) {
  const values = [...new Set([...columnNames, selectedValue])].filter(Boolean);
  const options = values.map(value => new Option(value, value));
  select.replaceChildren(new Option("Automatic", ""), ...options);
  if (select.name === "text_column" && selectedValue) {
    const selectedNames = [selectedValue, ...selectedValue.split(COLUMN_JOINER)];
    const joinedOptions = columnNames
      .filter(name => !selectedNames.includes(name))
      .map(name => selectedValue + COLUMN_JOINER + name)
      .map(value => new Option(value, value));
    select.append(createElement("optgroup", { label: "With another column" }, ...joinedOptions));
  }
  select.value = selectedValue;
  select.disabled = values.length === 0;
}

/** Return how long to wait after an input event on `field` before reading the file again. */
export function getInputDelay(field) {
  return field.type === "text" ? TYPING_DEBOUNCE_MS : 0;
}
