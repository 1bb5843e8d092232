// The Learn view: the list of models, beside the training form or the selected run.

import { fetchJson, fetchModels } from "./api.js";
import { createElement, getElement } from "./dom.js";
import { startPollingRun, stopPollingRun } from "./run.js";
import { RestartableTask } from "./task.js";
import { setTakenNames } from "./training_form.js";

const MODEL_LIST_POLL_INTERVAL_MS = 1500;

let selectedRunName;
let renderedModelListKey;

const modelListTask = new RestartableTask(updateModelList, {
  errorElementId: "app-error",
  onSettled: () => modelListTask.start(MODEL_LIST_POLL_INTERVAL_MS),
});

/** Show the run called `runName` or, without one, the training form. */
export function activateView(_models, runName) {
  selectedRunName = runName;
  getElement("training-form").hidden = Boolean(runName);
  getElement("run").hidden = !runName;
  getElement("new-run-link").hidden = !runName;
  if (runName) startPollingRun(runName);
  modelListTask.start();
}

export function deactivateView() {
  stopPollingRun();
  modelListTask.cancel();
}

async function updateModelList(signal) {
  const [models, runs] = await Promise.all([fetchModels(), fetchJson("api/runs")]);
  signal.throwIfAborted();
  const runRows = runs
    .filter(run => run.state !== "finished")
    .map(run => ({ name: run.name, description: `${run.kind} · ${run.state}` }));
  const modelRows = models
    .filter(model => !runRows.some(row => row.name === model.id))
    .map(model => ({ name: model.id, description: model.kind }));
  const rows = [...runRows, ...modelRows];
  setTakenNames(rows.map(row => row.name));

  const key = JSON.stringify([rows, selectedRunName]);
  if (key === renderedModelListKey) return; // rendering again would lose keyboard focus
  renderedModelListKey = key;
  getElement("model-list-empty").hidden = rows.length > 0;
  getElement("model-list").hidden = rows.length === 0;
  getElement("model-list").replaceChildren(...rows.map(createModelListItem));
}

function createModelListItem({ name, description }) {
  const properties = {
    href: `#learn/${encodeURIComponent(name)}`,
    ariaCurrent: name === selectedRunName ? "true" : null,
  };
  const link = createElement("a", properties, name, createElement("small", {}, description));
  return createElement("li", {}, link);
}
