// The entry point: routes `#<view>` or `#<view>/<argument>` to a view.

import { TOKEN_HASH_PREFIX, fetchModels, formatUploadLimit, loadSettings } from "./api.js";
import * as classify from "./classify.js";
import { getElement, setText } from "./dom.js";
import * as learn from "./learn.js";
import { RestartableTask } from "./task.js";
import { loadExample } from "./training_form.js";
import * as write from "./write.js";

// Each exports `activateView(models, argument)` and, optionally, `deactivateView()`.
const VIEWS = { learn, write, classify };

const routeTask = new RestartableTask(renderRoute, { errorElementId: "app-error" });

async function renderRoute(signal) {
  if (location.hash.startsWith(TOKEN_HASH_PREFIX)) {
    location.reload(); // api.js reads the token when it loads
    return;
  }
  await loadSettings();
  const models = await fetchModels();
  signal.throwIfAborted();

  const [requestedName, argument] = location.hash.slice("#".length).split("/");
  const activeName = Object.hasOwn(VIEWS, requestedName) ? requestedName : getDefaultView(models);
  for (const [name, view] of Object.entries(VIEWS)) {
    const isActive = name === activeName;
    view.deactivateView?.();
    getElement(`view-${name}`).hidden = !isActive;
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = isActive ? "page" : null;
  }
  for (const element of document.querySelectorAll(".upload-limit")) {
    element.textContent = formatUploadLimit();
  }
  document.title = `${activeName[0].toUpperCase()}${activeName.slice(1)} · textgen`;
  VIEWS[activeName].activateView(models, argument && decodeURIComponent(argument));
}

function getDefaultView(models) {
  return models.some(model => model.kind === "generator") ? "write" : "learn";
}

for (const button of document.querySelectorAll("[data-example]")) {
  button.onclick = () => {
    location.hash = "learn";
    loadExample(button.dataset.example);
  };
}
// By default, the browser navigates to a file that is dropped outside a dropzone.
for (const eventType of ["dragover", "drop"]) {
  addEventListener(eventType, event => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
addEventListener("unhandledrejection", ({ reason }) => setText("app-error", reason.message));
addEventListener("hashchange", () => routeTask.start());
routeTask.start();
