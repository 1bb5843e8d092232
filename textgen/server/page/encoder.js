// The sentence encoder for labelling with no model. It is downloaded only when the user asks.

import { fetchJson } from "./api.js";
import { getElement, setText } from "./dom.js";
import { RestartableTask } from "./task.js";

const POLL_INTERVAL_MS = 400;

const downloadButton = getElement("encoder-button");
const progressBar = getElement("encoder-progress");

const pollTask = new RestartableTask(updateProgress, {
  errorElementId: "encoder-error",
  onSettled(error) {
    if (!error) pollTask.start(POLL_INTERVAL_MS);
  },
});

/** Load the encoder if it needs no download, or else offer one. Return whether it is loaded. */
export async function loadEncoderIfDownloaded(signal) {
  const { is_downloaded: isDownloaded } = await fetchJson("api/encoder", { signal });
  getElement("encoder-notice").hidden = isDownloaded;
  if (isDownloaded) await fetchJson("api/encoder", { body: {}, signal });
  return isDownloaded;
}

/** Download the encoder and show its progress. Return whether it succeeded. */
export async function downloadEncoder() {
  setText("encoder-error", "");
  setDownloading(true);
  pollTask.start();
  try {
    await fetchJson("api/encoder", { body: {} });
    return true;
  } catch (error) {
    setText("encoder-error", error.message);
    return false;
  } finally {
    pollTask.cancel();
    setDownloading(false);
  }
}

function setDownloading(isDownloading) {
  downloadButton.disabled = isDownloading;
  downloadButton.textContent = isDownloading ? "Downloading…" : "Download it";
  progressBar.hidden = !isDownloading;
  progressBar.value = 0;
}

async function updateProgress(signal) {
  const { fraction } = await fetchJson("api/encoder", { signal });
  progressBar.value = fraction ?? 0;
}
