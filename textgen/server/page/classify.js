// The Classify view: one text with its word attributions, or every row of a table.

import { buildUploadForm, fetchJson, fetchModelInfo, sendRequest, settings } from "./api.js";
import {
  getSelectedModel,
  renderBarChart,
  renderEmptyState,
  renderLabelCounts,
  renderModelSelect,
  renderNotes,
  saveSelectedModel,
} from "./components.js";
import { createElement, getElement, setText } from "./dom.js";
import { downloadEncoder, loadEncoderIfDownloaded } from "./encoder.js";
import { downloadBlob, getFileStem, initDropzone } from "./files.js";
import { formatCount, formatPercent, splitCommaSeparated } from "./format.js";
import { getInputDelay, renderColumnSelects, resetFileOptions } from "./table_options.js";
import { RestartableTask } from "./task.js";

const NO_MODEL = ""; // the value of the option for zero-shot labels
const LABELS_STORAGE_KEY = "textgen.labels";
const TYPING_DEBOUNCE_MS = 120;
const LABELS_DEBOUNCE_MS = 500;
const MAX_DISPLAYED_LABELS = 8;
const MIN_HIGHLIGHT_INTENSITY = 0.15; // relative to the largest attribution
const EPSILON = 1e-9;

const modelSelect = getElement("classifier-select");
const textInput = getElement("classify-input");
const labelsInput = getElement("labels-input");
const tableForm = getElement("table-form");

let isModelReady = false;
let tableFiles;
let tableClassifierKey; // identifies the classifier that labelled the table
let labelledCsvBlob;

const loadModelTask = new RestartableTask(loadModel, {
  errorElementId: "classify-error",
  onSettled(error) {
    setText("classify-status", "");
    if (error) renderPrediction(null);
    else updateResults();
  },
});
const classifyTextTask = new RestartableTask(classifyText, {
  errorElementId: "classify-error",
  onSettled(error) {
    if (error) renderPrediction(null);
  },
});
const classifyTableTask = new RestartableTask(classifyTable, {
  errorElementId: "table-error",
  onSettled(error) {
    setText("table-status", "");
    if (!error) return;
    if (error.columns) renderColumnSelects(tableForm, error.columns);
    getElement("table-options").open = true; // an option often fixes the error
    getElement("table-error").scrollIntoView({ block: "nearest" });
  },
});

export function activateView(models) {
  const hasModels = renderModelSelect("classify", modelSelect, models, "classifier");
  const isZeroShot = getSelectedModel("classify") === NO_MODEL;
  modelSelect.append(new Option("None: type the labels", NO_MODEL, false, isZeroShot));
  renderEmptyState("classify", !hasModels && !isZeroShot);
  if (!hasModels && !isZeroShot) return;
  loadModelTask.start();
  textInput.focus();
}

async function loadModel(signal) {
  const isZeroShot = modelSelect.value === NO_MODEL;
  isModelReady = false;
  classifyTextTask.cancel();
  getElement("zero-shot").hidden = !isZeroShot;
  setText("classify-status", `Loading ${isZeroShot ? "the encoder" : modelSelect.value}…`);
  if (isZeroShot) {
    setText("classifier-summary", "Untrained, so usually less accurate");
    isModelReady = await loadEncoderIfDownloaded(signal);
    return;
  }
  setText("classifier-summary", "");
  const { labels, valid_accuracy: accuracy } = await fetchModelInfo(modelSelect.value, signal);
  let summary = formatCount(labels.length, "label");
  if (accuracy) summary += `, ${formatPercent(accuracy)} right on held-out examples`;
  setText("classifier-summary", summary);
  isModelReady = true;
}

/** Return {model} or {labels} for a request, or null if the user has more to do first. */
function getClassifierFields() {
  if (modelSelect.value !== NO_MODEL) return { model: modelSelect.value };
  const labels = splitCommaSeparated(labelsInput.value);
  return isModelReady && labels.length > 1 ? { labels } : null;
}

function describeMissingStep() {
  return isModelReady ? "Type two or more labels first." : "Download the encoder first.";
}

function updateResults(delayMs = 0) {
  classifyTextTask.start(delayMs);
  const hasNewClassifier = JSON.stringify(getClassifierFields()) !== tableClassifierKey;
  if (tableFiles && hasNewClassifier) classifyTableTask.start(delayMs);
}

async function classifyText(signal) {
  const input = textInput.value;
  const classifierFields = getClassifierFields();
  setText("classify-hint", input.trim() && !classifierFields ? describeMissingStep() : "");
  if (!input.trim() || !classifierFields) {
    renderPrediction(null);
    return;
  }
  getElement("prediction").ariaBusy = true;
  const explain = input.length <= settings.explained_characters;
  const body = { ...classifierFields, input, explain };
  const { data } = await fetchJson("v1/classify", { body, signal });
  renderPrediction(data[0]);
}

/** Show one item of a /v1/classify response, or hide the result if `prediction` is null. */
function renderPrediction(prediction) {
  getElement("prediction").ariaBusy = false;
  getElement("prediction").hidden = !prediction;
  if (!prediction) return;
  setText("predicted-label", String(prediction.label));
  setText("predicted-probability", formatPercent(prediction.probability));
  setText("prediction-reason", formatReason(prediction));
  setText("prediction-warning", formatWarning(prediction));
  renderBarChart("probabilities", prediction.probabilities.slice(0, MAX_DISPLAYED_LABELS));
  renderAttributions(prediction.warning ? [] : prediction.explanation ?? []);
}

/** Only the weights of a model with imbalanced classes can select a less probable label. */
function formatReason({ label, probability, probabilities: [mostProbable] }) {
  if (probability >= mostProbable.probability) return "";
  const percentage = formatPercent(mostProbable.probability);
  return `“${mostProbable.label}” is more probable, at ${percentage}. ` +
    `But “${label}” was rarer in the examples, so the model chooses it at a lower probability. ` +
    "Otherwise it would miss more of those texts.";
}

function formatWarning({ warning, explanation }) {
  if (warning) return "The model knows none of these words, so this is only a guess.";
  if (explanation) return "";
  const maxLength = settings.explained_characters.toLocaleString();
  return `Words are marked in texts of up to ${maxLength} characters.`;
}

/** Highlight `spans`, a list of [text, attribution in log-odds]. */
function renderAttributions(spans) {
  const maxMagnitude = Math.max(EPSILON, ...spans.map(([, attribution]) => Math.abs(attribution)));
  const nodes = spans.map(([text, attribution]) => {
    const intensity = Math.abs(attribution) / maxMagnitude;
    if (intensity < MIN_HIGHLIGHT_INTENSITY) return text;
    const isPositive = attribution > 0;
    const className = isPositive ? "positive-attribution" : "negative-attribution";
    const title = `${isPositive ? "+" : ""}${attribution.toFixed(2)} log-odds`;
    const mark = createElement("mark", { className, title }, text);
    mark.style.setProperty("--intensity", intensity);
    return mark;
  });
  getElement("attributions").replaceChildren(...nodes);
  getElement("attributions-legend").hidden = !spans.length;
}

async function classifyTable(signal) {
  setText("table-error", "");
  getElement("table-result").hidden = true;
  getElement("table-options").hidden = false;
  if (tableFiles.length > 1) throw new Error("Drop one table at a time.");
  const classifierFields = getClassifierFields();
  tableClassifierKey = JSON.stringify(classifierFields);
  if (!classifierFields) throw new Error(describeMissingStep());
  setText("table-status", `Labelling ${tableFiles[0].name}…`);

  const fields = [...Object.entries(classifierFields), ...new FormData(tableForm)];
  const body = buildUploadForm(tableFiles, fields);
  const response = await sendRequest("api/table", { body, signal });
  const summary = JSON.parse(response.headers.get("textgen-summary"));
  labelledCsvBlob = await response.blob();
  renderColumnSelects(tableForm, summary.columns.length > 1 ? summary.columns : []);
  renderTableSummary(summary);
}

function renderTableSummary({ rows: rowCount, guesses: warningCount, labels, notes }) {
  setText("table-row-count", `${formatCount(rowCount, "row")} of ${tableFiles[0].name}`);
  renderLabelCounts("table-labels", labels);
  if (warningCount) {
    notes.push(
      `Only guessed at ${formatCount(warningCount, "row")} with no known word. ` +
      "The column “warning” says which.");
  }
  renderNotes("table-notes", notes);
  getElement("table-result").hidden = false;
}

textInput.oninput = () => classifyTextTask.start(TYPING_DEBOUNCE_MS);
labelsInput.value = localStorage.getItem(LABELS_STORAGE_KEY) ?? "";
labelsInput.oninput = () => {
  localStorage.setItem(LABELS_STORAGE_KEY, labelsInput.value);
  updateResults(LABELS_DEBOUNCE_MS);
};
modelSelect.onchange = () => {
  saveSelectedModel("classify", modelSelect.value);
  loadModelTask.start();
};
getElement("zero-shot-button").onclick = () => {
  saveSelectedModel("classify", NO_MODEL);
  activateView([]);
  labelsInput.focus();
};
getElement("encoder-button").onclick = async () => {
  if (await downloadEncoder()) loadModelTask.start();
};
initDropzone(getElement("table-dropzone"), files => {
  tableFiles = files;
  resetFileOptions(tableForm);
  classifyTableTask.start();
});
tableForm.oninput = ({ target }) => classifyTableTask.start(getInputDelay(target));
tableForm.onsubmit = event => event.preventDefault();
getElement("table-download-button").onclick = () => {
  downloadBlob(`${getFileStem(tableFiles[0].name)}-labelled.csv`, labelledCsvBlob);
};
