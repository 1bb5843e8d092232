// The status of one training run, active or finished, within the Learn view.

import { fetchJson, fetchModelInfo } from "./api.js";
import { renderLossChart } from "./chart.js";
import { renderNotes, saveSelectedModel } from "./components.js";
import { getElement, setText } from "./dom.js";
import { formatDuration, formatPercent } from "./format.js";
import { removeAfterConfirmation } from "./removal.js";
import { RestartableTask } from "./task.js";
import { loadRunSettings, resetFormIfEditing } from "./training_form.js";

const DESCRIPTION_BY_STATE = {
  training: "Training. It goes on if you close this page.",
  stopping: "Stopping…",
  stopped: "Stopped. It resumes where it left off.",
  failed: "Training failed.",
  finished: "Finished.",
  saved: "", // not trained from this page
};
const STOPPED_UNSAVED_DESCRIPTION = "Stopped before it saved a model.";
const BASELINE_BY_LOSS_KEY = {
  ngram_loss: "an n-gram baseline",
  base_loss: "the pretrained model alone",
};
const ACTIVE_STATES = ["training", "stopping"];
const RESUMABLE_STATES = ["stopped", "failed"];
const POLL_INTERVAL_MS = 400;
const RETRY_INTERVAL_MS = 2000;
const MAX_SAMPLE_LINES = 8;
const FOCUSABLE_BUTTON_SELECTOR = "button:not([hidden], #remove-button)";

let runName;
let runStatus = {}; // empty until the first response
let modelInfo;

const pollTask = new RestartableTask(updateRun, {
  errorElementId: "run-error",
  onSettled(error) {
    if (!error) setText("run-error", isRunActive() ? "" : runStatus.error);
    if (isRunActive()) pollTask.start(error ? RETRY_INTERVAL_MS : POLL_INTERVAL_MS);
  },
});

export function startPollingRun(name) {
  runName = name;
  runStatus = {};
  modelInfo = undefined;
  setText("run-name", name);
  setText("run-error", "");
  renderRun();
  getElement("run-name").focus();
  pollTask.start();
}

export function stopPollingRun() {
  pollTask.cancel();
}

function getRunPath() {
  return `api/runs/${encodeURIComponent(runName)}`;
}

function isRunActive() {
  return ACTIVE_STATES.includes(runStatus.state);
}

function getModelKind() {
  return modelInfo?.kind ?? runStatus.kind;
}

async function updateRun(signal) {
  runStatus = await fetchJson(getRunPath(), { signal });
  renderRun();
  const hasSavedModel = runStatus.history.length > 0 || runStatus.state === "saved";
  if (!isRunActive() && hasSavedModel) {
    modelInfo = await fetchModelInfo(runName, signal);
    renderRun();
  }
}

function renderRun() {
  const { sample, notes = [] } = runStatus;
  renderButtons();
  renderProgress();
  const hasScore = modelInfo && !isRunActive();
  setText("run-score", hasScore ? formatScore(modelInfo) : "");
  const needsExplanation = hasScore && modelInfo.kind === "generator";
  setText("run-score-explanation", needsExplanation ? modelInfo.scoreExplanation : "");
  renderChart();
  getElement("run-sample").hidden = !sample;
  setText("sample-text", sample?.trim().split("\n").slice(0, MAX_SAMPLE_LINES).join("\n"));
  renderNotes("run-notes", notes);
}

function renderButtons() {
  const { state, history = [], is_editable: isEditable } = runStatus;
  const kind = getModelKind();
  const hasSavedModel = Boolean(modelInfo) || history.length > 0;
  const focusedElement = document.activeElement;
  getElement("stop-button").hidden = !isRunActive();
  getElement("resume-button").hidden = !RESUMABLE_STATES.includes(state);
  setText("resume-button", isEditable && state === "failed" ? "Try again" : "Resume");
  getElement("edit-button").hidden = !isEditable;
  getElement("edit-button").classList.toggle("primary", state === "failed");
  getElement("remove-button").hidden = !state || isRunActive();
  getElement("use-model-button").hidden = !(hasSavedModel && kind);
  setText("use-model-button", kind === "classifier" ? "Classify with it" : "Write with it");
  if (focusedElement.hidden) getElement("run").querySelector(FOCUSABLE_BUTTON_SELECTOR)?.focus();
}

function renderProgress() {
  const { state, stage, stage_fraction: stageFraction, fraction } = runStatus;
  const isStoppedUnsaved = state === "stopped" && runStatus.is_editable;
  const description = isStoppedUnsaved ? STOPPED_UNSAVED_DESCRIPTION : DESCRIPTION_BY_STATE[state];
  const displayedFraction = (isRunActive() && stage ? stageFraction : null) ?? fraction ?? 0;
  const progressBar = getElement("run-progress");
  progressBar.parentElement.hidden = !description;
  progressBar.value = state === "finished" ? 1 : displayedFraction;
  getElement("run-state").classList.toggle("loading", isRunActive());
  setText("run-state", state === "training" && stage ? `${stage}…` : description);
  setText("run-progress-text", formatProgress(runStatus));
}

/** The percentage of the current stage, if there is one, or else of training. */
function formatProgress({ state, stage, stage_fraction, fraction, seconds_left }) {
  const isInStage = isRunActive() && stage;
  const displayedFraction = isInStage ? stage_fraction : fraction;
  if (!displayedFraction || state === "finished") return "";
  const percentage = `${Math.floor(100 * displayedFraction)}%`;
  const hasEstimate = isRunActive() && !stage && seconds_left;
  return hasEstimate ? `${percentage} · ${formatDuration(seconds_left)} left` : percentage;
}

function renderChart() {
  const { state, fraction, curve, history = [] } = runStatus;
  const trainingPoints = curve ?? getMetricPoints(history, "loss");
  const validationPoints = getMetricPoints(history, "valid_loss");
  const expectsPoints = isRunActive() && getModelKind() === "generator";
  getElement("run-chart").hidden = !(trainingPoints.length || expectsPoints);

  const currentEpoch = Math.max(getLastEpoch(trainingPoints), getLastEpoch(validationPoints));
  let maxEpoch = currentEpoch;
  if (fraction && state !== "finished") {
    // Extend the axis to the estimated last epoch, rounded so that it stays fixed during the run.
    const estimatedEpochs = Number((currentEpoch / fraction).toPrecision(2));
    maxEpoch = Math.max(currentEpoch, estimatedEpochs);
  }
  renderLossChart(getElement("loss-chart"), trainingPoints, validationPoints, maxEpoch);
}

/** Return [epoch, value] for each row of `history` that has `metric`. */
function getMetricPoints(history, metric) {
  const rows = history.filter(row => "epoch" in row && metric in row);
  return rows.map(row => [row.epoch, row[metric]]);
}

function getLastEpoch(points) {
  const [epoch] = points.at(-1) ?? [0];
  return epoch;
}

function formatScore(info) {
  if (info.kind === "classifier") {
    if (!("valid_accuracy" in info)) return "";
    const interval = info.accuracy_interval?.map(bound => formatPercent(bound)).join(" to ");
    return `It labels ${formatPercent(info.valid_accuracy)} of held-out examples rightly` +
      (interval ? ` (95% interval: ${interval}).` : ".");
  }
  if (!("valid_loss" in info)) return "";
  const formatPerplexity = loss => Math.exp(loss).toFixed(1);
  const comparisons = Object.entries(BASELINE_BY_LOSS_KEY)
    .filter(([key]) => key in info)
    .map(([key, baseline]) => `, against ${formatPerplexity(info[key])} for ${baseline}`);
  const perplexity = formatPerplexity(info.valid_loss);
  return `On held-out text its perplexity is ${perplexity}${comparisons.join("")}.`;
}

/** `action` is "stop" or "resume". */
async function postRunAction(action) {
  try {
    await fetchJson(`${getRunPath()}/${action}`, { body: {} });
  } catch (error) {
    setText("run-error", error.message);
    return;
  }
  pollTask.start();
}

async function removeRun() {
  try {
    if (!await removeAfterConfirmation(runName, getRunPath())) return;
  } catch (error) {
    setText("run-error", error.message);
    return;
  }
  resetFormIfEditing(runName);
  location.hash = "learn";
}

getElement("remove-button").onclick = removeRun;
getElement("edit-button").onclick = () => {
  loadRunSettings(runStatus);
  location.hash = "learn";
};
getElement("stop-button").onclick = () => postRunAction("stop");
getElement("resume-button").onclick = () => postRunAction("resume");
getElement("use-model-button").onclick = () => {
  const viewName = getModelKind() === "classifier" ? "classify" : "write";
  saveSelectedModel(viewName, runName);
  location.hash = viewName;
};
addEventListener("resize", () => {
  if (runStatus.state) renderRun();
});
