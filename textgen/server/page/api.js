// The HTTP client.

export const TOKEN_HASH_PREFIX = "#token=";
const TOKEN_STORAGE_KEY = "textgen.token";
const EVENT_DATA_PREFIX = "data: ";
const CONTENT_TOO_LARGE = 413;

// Move the token from the URL to localStorage.
if (location.hash.startsWith(TOKEN_HASH_PREFIX)) {
  const token = decodeURIComponent(location.hash.slice(TOKEN_HASH_PREFIX.length));
  localStorage.setItem(TOKEN_STORAGE_KEY, token);
  history.replaceState(null, "", location.pathname);
}

/** The server's defaults and limits, after `loadSettings`. */
export let settings;

export async function loadSettings() {
  settings ??= await fetchJson("api/settings");
}

/**
 * GET `path`, or POST `body`, which is FormData or an object to send as JSON.
 * Any failure throws an Error whose message can be shown to the user. It also has the other keys
 * of the server's error.
 */
export async function sendRequest(path, { body, signal, method = body ? "POST" : "GET" } = {}) {
  // With this header, messages name a field by its label on the page.
  const headers = { "textgen-client": "page" };
  const token = localStorage.getItem(TOKEN_STORAGE_KEY);
  if (token) headers.authorization = `Bearer ${token}`;
  if (body && !(body instanceof FormData)) {
    headers["content-type"] = "application/json";
    body = JSON.stringify(body, replaceLoneSurrogates);
  }
  let response;
  try {
    response = await fetch(path, { method, headers, body, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    if (body instanceof FormData) await validateFilesUnchanged(body.getAll("files"));
    throw new Error("The server is not responding. Check that textgen serve is still running.");
  }
  if (!response.ok) throw await readError(response);
  return response;
}

/** A browser refuses to read a file that was modified or deleted after it was selected. */
async function validateFilesUnchanged(files) {
  for (const file of files) {
    try {
      await file.slice(0, 1).arrayBuffer();
    } catch {
      throw new Error(`${file.name} has changed since you chose it. Choose it again.`);
    }
  }
}

/** The body is not JSON if it comes from a proxy, or for a request without a declared length. */
async function readError(response) {
  const { error } = await response.json().catch(() => ({}));
  if (error?.message) return Object.assign(new Error(), error);
  if (response.status === CONTENT_TOO_LARGE) {
    return new Error("The request is too large for the server, or for a proxy in front of it.");
  }
  return new Error(`The server answered with HTTP ${response.status}.`);
}

/** Slicing a string can split a surrogate pair, which the server would reject. */
function replaceLoneSurrogates(_key, value) {
  return typeof value === "string" ? value.toWellFormed() : value;
}

/** Like `sendRequest`, but return the parsed response body. */
export async function fetchJson(path, options) {
  const response = await sendRequest(path, options);
  return response.json();
}

export async function fetchModels() {
  const { data } = await fetchJson("v1/models");
  return data;
}

/** Return the model's `info`, with a `scoreExplanation` in words. */
export async function fetchModelInfo(modelName, signal) {
  const model = await fetchJson(`v1/models/${encodeURIComponent(modelName)}`, { signal });
  return { ...model.info, scoreExplanation: model.score_explanation };
}

/** Request a completion with `fields`, and yield the choice in each server-sent event. */
export async function* streamCompletion(fields, signal) {
  const body = { ...fields, stream: true };
  const response = await sendRequest("v1/completions", { body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let incompleteEvent = "";
  while (true) {
    const { done, value } = await reader.read();
    if (done) return;
    const events = (incompleteEvent + value).split("\n\n");
    incompleteEvent = events.pop();
    for (const event of events) {
      const data = event.slice(EVENT_DATA_PREFIX.length);
      if (data === "[DONE]") return;
      const { error, choices } = JSON.parse(data);
      if (error) throw new Error(error.message);
      yield choices[0];
    }
  }
}

export function formatUploadLimit() {
  return `${settings.upload_bytes / 1e6} MB`;
}

/**
 * Return FormData with `files` and each [name, value or list] of `fields` that has a value.
 * The limits are checked here, because a browser may not read a response sent during the upload.
 */
export function buildUploadForm(files, fields) {
  const totalBytes = files.reduce((sum, file) => sum + file.size, 0);
  if (files.length > settings.upload_files || totalBytes > settings.upload_bytes) {
    throw new Error(
      `An upload is limited to ${formatUploadLimit()} and ${settings.upload_files} files. ` +
      "Use the command line for more.");
  }
  const form = new FormData();
  for (const [name, values] of fields) {
    for (const value of [values].flat().filter(Boolean)) form.append(name, value);
  }
  for (const file of files) form.append("files", file, file.name);
  return form;
}
