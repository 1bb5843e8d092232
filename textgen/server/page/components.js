// UI components that several views use.

import { createElement, getElement } from "./dom.js";
import { formatPercent } from "./format.js";

export function createChip(text) {
  return createElement("span", { className: "chip" }, text);
}

/** Fill the list `id` with the strings in `notes`. */
export function renderNotes(id, notes) {
  getElement(id).replaceChildren(...notes.map(note => createElement("li", {}, note)));
}

/** Fill the element `id` with a chip for each [label, count] in `labelCounts`. */
export function renderLabelCounts(id, labelCounts) {
  const chips = labelCounts.map(([label, count]) =>
    createChip(`${label} · ${count.toLocaleString()}`));
  getElement(id).replaceChildren(...chips);
}

/** Fill the list `id` with `rows` of {label, probability}. `maxProbability` is the full width. */
export function renderBarChart(id, rows, maxProbability = 1) {
  const items = rows.map(({ label, probability }) => {
    const name = createElement("span", { className: "bar-label", dir: "auto" }, label);
    const bar = createElement("span", { className: "bar" });
    bar.style.width = `${100 * probability / maxProbability}%`;
    const value = createElement("span", { className: "probability" }, formatPercent(probability));
    return createElement("li", {}, name, bar, value);
  });
  getElement(id).replaceChildren(...items);
}

/**
 * Fill `select` of the view `viewName` with the `models` of `kind`.
 * Return whether there are any.
 */
export function renderModelSelect(viewName, select, models, kind) {
  const savedName = getSelectedModel(viewName);
  const names = models.filter(model => model.kind === kind).map(model => model.id);
  select.replaceChildren(...names.map(name => new Option(name, name, false, name === savedName)));
  return names.length > 0;
}

/** Show either the empty state or the content of the view `viewName`. */
export function renderEmptyState(viewName, isEmpty) {
  getElement(`${viewName}-empty`).hidden = !isEmpty;
  getElement(`${viewName}-content`).hidden = isEmpty;
}

export function getSelectedModel(viewName) {
  return localStorage.getItem(getModelStorageKey(viewName));
}

export function saveSelectedModel(viewName, modelName) {
  localStorage.setItem(getModelStorageKey(viewName), modelName);
}

function getModelStorageKey(viewName) {
  return `textgen.model.${viewName}`;
}
