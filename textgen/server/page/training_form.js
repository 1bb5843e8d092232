// The training form of the Learn view, with its preview.

import { buildUploadForm, fetchJson, sendRequest } from "./api.js";
import { createChip, renderLabelCounts, renderNotes } from "./components.js";
import { createElement, getElement, setText } from "./dom.js";
import { getFileStem, initDropzone } from "./files.js";
import { formatCount } from "./format.js";
import {
  getInputDelay,
  renderColumnSelects,
  resetFileOptions,
  setFieldValue,
} from "./table_options.js";
import { RestartableTask } from "./task.js";

const EXAMPLE_BY_KIND = {
  generator: { filename: "irish.txt", description: "verse" },
  classifier: { filename: "reviews.csv", description: "reviews" },
};
const FIELDS_WITHOUT_PREVIEW_EFFECT = ["name", "time", "base"];
const MAX_LISTED_FILENAMES = 3;
const PASTE_DEBOUNCE_MS = 300;

const form = getElement("training-form");
const fields = form.elements;
const pasteTextarea = getElement("pasted-text");
const startButton = getElement("start-button");

let selectedFiles = [];
let pastedFile;
let previousRunName; // of the run whose upload is used instead of `selectedFiles`
let defaultName = "";
let isNameEdited = false;
let takenNames = [];
let isPreviewCurrent = false;

const previewTask = new RestartableTask(updatePreview, {
  errorElementId: "training-error",
  onSettled(error) {
    setText("preview-status", "");
    if (error) renderPreviewError(error);
  },
});
const startTrainingTask = new RestartableTask(startTraining, {
  errorElementId: "start-error",
  onSettled(error) {
    startButton.disabled = false;
    if (error) scrollToMessages();
  },
});

/** Fill in the form with the bundled corpus for `kind`: "generator" or "classifier". */
export async function loadExample(kind) {
  resetForm(kind);
  const { filename } = EXAMPLE_BY_KIND[kind];
  const response = await sendRequest(`api/examples/${filename}`);
  await selectFiles([new File([await response.blob()], filename)]);
  startButton.focus();
}

/** Fill in the form with the upload and the options of a run that saved no model. */
export function loadRunSettings({ name, kind, options }) {
  resetForm(kind);
  previousRunName = name;
  for (const [fieldName, value] of Object.entries(options)) setFieldValue(fields[fieldName], value);
  renderSource(`The files of “${name}”`, name);
  getElement("training-options").open = true;
  requestPreview();
}

/** Set the names of the existing models and runs, which a new run cannot have. */
export function setTakenNames(names) {
  takenNames = names;
  renderName();
}

export function resetFormIfEditing(runName) {
  if (previousRunName === runName) resetForm("generator");
}

function resetForm(kind) {
  form.reset();
  fields.kind.value = kind;
  isNameEdited = false;
  renderKindFields();
  setPasteExpanded(false);
  resetFileOptions(form);
  selectFiles([]);
}

// The files and the name

/** Use `files` as the training data, and preview them after `delayMs`. */
function selectFiles(files, delayMs = 0) {
  selectedFiles = files;
  previousRunName = undefined;
  const topLevelNames = [...new Set(files.map(file => file.name.split("/")[0]))];
  const description = topLevelNames.length > MAX_LISTED_FILENAMES
    ? formatCount(files.length, "file")
    : topLevelNames.join(", ");
  const [firstName = ""] = topLevelNames;
  const isDirectory = files[0]?.name.includes("/");
  renderSource(description, isDirectory ? firstName : getFileStem(firstName));
  return requestPreview(delayMs);
}

/** `description` is empty if no training data is selected. */
function renderSource(description, sourceName) {
  defaultName = sourceName;
  setText("selected-files", description || "Drop files or a folder here");
  getElement("training-dropzone").classList.toggle("has-files", Boolean(description));
  getElement("training-options").hidden = !description;
  getElement("submit-row").hidden = !description;
  renderName();
}

function isNameTaken(name) {
  return name !== previousRunName && takenNames.includes(name);
}

function renderName() {
  if (isNameEdited) {
    const name = fields.name.value.trim();
    setText("name-note", isNameTaken(name) ? `The name “${name}” is taken.` : "");
    return;
  }
  let name = defaultName;
  for (let number = 2; isNameTaken(name); number++) name = `${defaultName}-${number}`;
  if (fields.name.value !== name) fields.name.value = name;
  const note = `The name “${defaultName}” is taken, so this one is “${name}”.`;
  setText("name-note", name === defaultName ? "" : note);
}

function renderKindFields() {
  const kind = fields.kind.value;
  setText("example-button", `Try the bundled ${EXAMPLE_BY_KIND[kind].description}`);
  for (const field of form.querySelectorAll("[data-generator-only]")) {
    field.hidden = kind !== "generator";
    field.control.disabled = field.hidden; // a hidden field must not fail validation
  }
}

function setPasteExpanded(isExpanded) {
  pasteTextarea.hidden = !isExpanded;
  getElement("paste-button").ariaExpanded = isExpanded;
}

function buildRequestBody() {
  const values = new FormData(form);
  values.set("name", fields.name.value.trim());
  return buildUploadForm(selectedFiles, [...values, ["previous_run", previousRunName]]);
}

// The preview. It is below the Start button, so that an update cannot move that during a click.

function requestPreview(delayMs = 0) {
  isPreviewCurrent = false;
  setText("start-error", "");
  return previewTask.start(delayMs);
}

async function updatePreview(signal) {
  setText("training-error", "");
  renderNotes("preview-warnings", []);
  getElement("preview").hidden = true;
  if (!selectedFiles.length && !previousRunName) return;
  setText("preview-status", "Reading…");
  const preview = await fetchJson("api/read", { body: buildRequestBody(), signal });

  renderNotes("preview-warnings", preview.warnings);
  renderNotes("preview-notes", preview.notes);
  renderLabelCounts("preview-labels", preview.labels);
  const paragraphs = preview.texts.map(({ text, label }) =>
    createElement("p", { dir: "auto" }, label ? createChip(label) : "", text));
  const ellipsis = createElement("p", { className: "muted" }, preview.is_whole ? "" : "…");
  getElement("preview-texts").replaceChildren(...paragraphs, ellipsis);
  renderColumnSelects(form, preview.columns);
  getElement("preview").hidden = false;
  isPreviewCurrent = true;
  if (preview.warnings.length) revealOptions();
}

function renderPreviewError({ columns }) {
  if (columns) renderColumnSelects(form, columns);
  revealOptions();
}

/** Show the options, which often fix a problem, and the message about it. */
function revealOptions() {
  getElement("training-options").open = true;
  const isTyping = document.activeElement.matches("textarea, input:not([type])");
  if (!isTyping) scrollToMessages();
}

function scrollToMessages() {
  getElement("training-messages").scrollIntoView({ block: "nearest" });
}

/** Return whether the upload can be read, and has no warning that the user has not seen. */
async function validatePreview() {
  if (isPreviewCurrent) return true;
  const warnings = getElement("preview-warnings");
  const seenWarnings = warnings.textContent;
  await requestPreview();
  return isPreviewCurrent && ["", seenWarnings].includes(warnings.textContent);
}

async function startTraining() {
  startButton.disabled = true;
  if (!await validatePreview()) {
    scrollToMessages();
    return;
  }
  const { name } = await fetchJson("api/runs", { body: buildRequestBody() });
  location.hash = `learn/${encodeURIComponent(name)}`;
  resetForm("generator");
}

initDropzone(getElement("training-dropzone"), files => {
  setPasteExpanded(false);
  resetFileOptions(form);
  selectFiles(files);
});
getElement("example-button").onclick = () => loadExample(fields.kind.value);
getElement("paste-button").onclick = () => {
  setPasteExpanded(true);
  pasteTextarea.focus();
};
pasteTextarea.oninput = () => {
  if (selectedFiles[0] !== pastedFile || previousRunName) resetFileOptions(form);
  pastedFile = new File([pasteTextarea.value], "pasted.txt");
  selectFiles(pasteTextarea.value.trim() ? [pastedFile] : [], PASTE_DEBOUNCE_MS);
};
fields.name.oninput = () => {
  isNameEdited = true;
  setText("start-error", "");
  renderName();
};
form.oninput = ({ target }) => {
  renderKindFields();
  if (target.name && !FIELDS_WITHOUT_PREVIEW_EFFECT.includes(target.name)) {
    requestPreview(getInputDelay(target));
  }
};
// The browser cannot show a validation message for a field in a closed panel.
fields.time.oninvalid = () => {
  getElement("training-options").open = true;
};
form.onsubmit = event => {
  event.preventDefault();
  if (!getElement("submit-row").hidden && !startButton.disabled) startTrainingTask.start();
};
resetForm("generator");
