// The Write view: suggestions, next-token probabilities and generation, at the caret or in a gap.

import { fetchJson, fetchModelInfo, streamCompletion } from "./api.js";
import {
  renderBarChart,
  renderEmptyState,
  renderModelSelect,
  renderNotes,
  saveSelectedModel,
} from "./components.js";
import { createElement, getElement, setText } from "./dom.js";
import * as draft from "./draft.js";
import { downloadBlob } from "./files.js";
import { formatProbability } from "./format.js";
import {
  fields,
  getRequestFields,
  renderLabelSelect,
  restoreOptions,
} from "./generation_options.js";
import { RestartableTask } from "./task.js";

const State = Object.freeze({
  IDLE: "idle",
  LOADING_SUGGESTIONS: "loading-suggestions",
  SHOWING_SUGGESTIONS: "showing-suggestions",
  GENERATING: "generating",
});

const MAX_PROMPT_LENGTH = 2000; // also of a suffix
const TYPING_DEBOUNCE_MS = 90;
const OPTIONS_DEBOUNCE_MS = 300;
const SPINNER_DELAY_MS = 700;
const MAX_WORD_LENGTH = 30;
const PARTIAL_WORD_PATTERN = new RegExp(`[\\p{L}\\p{M}'’]{1,${MAX_WORD_LENGTH}}$`, "u");
const FIRST_WORD_PATTERN = /^\s*\S*/;
const FINISH_REASONS_THAT_END_A_LINE = ["form", "item"];
const HEADING_BY_LEVEL = {
  word: "Next word",
  subword: "Next piece of a word",
  char: "Next character",
};
const DISMISSED_MESSAGE = "Suggestions return when you type.";
const SELECTION_MESSAGE = "“Rewrite” replaces the selected text.";

const textarea = getElement("draft");

let state = State.IDLE;
let modelInfo; // undefined until the model is loaded
let suggestions = [];
let selectedIndex = 0;
let lastSelection; // of the last request or insertion, to detect that the user changed it
let spinnerTimer;

const loadModelTask = new RestartableTask(loadModel, {
  errorElementId: "write-error",
  onSettled: resumeSuggestions,
});
const generateTask = new RestartableTask(generateText, {
  errorElementId: "write-error",
  onSettled: resumeSuggestions,
});
const rewriteTask = new RestartableTask(rewriteSelection, {
  errorElementId: "write-error",
  onSettled: resumeSuggestions,
});
const suggestTask = new RestartableTask(updateSuggestions, {
  errorElementId: "write-error",
  onSettled(error) {
    if (error) setState(State.IDLE);
  },
});

export function activateView(models) {
  const hasModels = renderModelSelect("write", fields.model, models, "generator");
  renderEmptyState("write", !hasModels);
  if (!hasModels) return;
  restoreOptions();
  textarea.focus();
  draft.scrollIfCaretAtEnd();
  loadModelTask.start();
}

export function deactivateView() {
  loadModelTask.cancel();
  cancelAndSetState(State.IDLE);
}

// State

function cancelAndSetState(newState, statusMessage = "") {
  suggestTask.cancel();
  generateTask.cancel();
  rewriteTask.cancel();
  setState(newState, statusMessage);
}

/** A `statusMessage` that ends with an ellipsis is shown with a spinner. */
function setState(newState, statusMessage = "") {
  state = newState;
  clearTimeout(spinnerTimer);
  if (state === State.LOADING_SUGGESTIONS) {
    // The previous suggestions stay visible until the spinner replaces them.
    spinnerTimer = setTimeout(() => setState(state, "Looking for words…"), SPINNER_DELAY_MS);
  } else if (state !== State.SHOWING_SUGGESTIONS) {
    suggestions = [];
  }
  getElement("suggestions").ariaBusy = state === State.LOADING_SUGGESTIONS;
  getElement("suggestions-status").classList.toggle("loading", statusMessage.endsWith("…"));
  setText("suggestions-status", statusMessage);
  setText("generate-button", state === State.GENERATING ? "Stop" : "Write on");
  getElement("rewrite-button").disabled = state === State.GENERATING;
  renderSuggestions();
}

// The model

async function loadModel(signal) {
  modelInfo = undefined;
  setText("write-error", "");
  setText("generator-summary", "");
  renderBarChart("next-tokens", []);
  cancelAndSetState(State.IDLE, `Loading ${fields.model.value}…`);
  modelInfo = await fetchModelInfo(fields.model.value, signal);

  const { level, labels } = modelInfo;
  setText("generator-summary", modelInfo.form ?? `${level} by ${level}`);
  setText("next-tokens-heading", HEADING_BY_LEVEL[level]);
  renderLabelSelect(labels);
}

function getPrompt() {
  const prompt = draft.getTextBeforeCaret().slice(-MAX_PROMPT_LENGTH);
  // A list model's lines are independent, so it gets only the current one.
  return modelInfo.lines ? prompt.slice(prompt.lastIndexOf("\n") + 1) : prompt;
}

function getSelection() {
  return `${textarea.selectionStart}-${textarea.selectionEnd}`;
}

// Suggestions

function requestSuggestions(delayMs = 0) {
  if (!modelInfo) return;
  lastSelection = getSelection();
  if (textarea.selectionStart !== textarea.selectionEnd) {
    cancelAndSetState(State.IDLE, SELECTION_MESSAGE);
    return;
  }
  cancelAndSetState(State.LOADING_SUGGESTIONS);
  suggestTask.start(delayMs);
}

/** Request suggestions after another task, unless it failed with `error`. */
function resumeSuggestions(error) {
  if (error) setState(State.IDLE);
  else requestSuggestions();
}

async function updateSuggestions(signal) {
  const body = { ...getRequestFields(), text: getPrompt() };
  await updateNextTokens(body, signal);
  suggestions = await fetchJson("api/suggestions", { body, signal });
  selectedIndex = 0;
  const statusMessage = suggestions.length ? "" : "The model has nothing to add here.";
  setState(State.SHOWING_SUGGESTIONS, statusMessage);
}

async function updateNextTokens(body, signal) {
  // While the user is typing a word, show the distribution at the start of that word.
  const text = isTypingWord() ? body.text.replace(PARTIAL_WORD_PATTERN, "") : body.text;
  const tokens = await fetchJson("api/next", { body: { ...body, text }, signal });
  const rows = tokens.map(token => ({
    label: formatToken(token.text),
    probability: token.probability,
  }));
  renderBarChart("next-tokens", rows, tokens[0].probability);
}

function isTypingWord() {
  return modelInfo.level !== "char" && draft.isCaretAfterUserText();
}

function formatToken(text) {
  if (text === "\n") return "↵";
  return text.trim() || "␣";
}

function getSelectedSuggestion() {
  return state === State.SHOWING_SUGGESTIONS ? suggestions[selectedIndex] : undefined;
}

function renderSuggestions() {
  getElement("suggestions").replaceChildren(...suggestions.map(createSuggestionItem));
  const suggestion = getSelectedSuggestion();
  draft.setGhostText(suggestion?.text ?? "");
  if (suggestion) textarea.setAttribute("aria-activedescendant", `suggestion-${selectedIndex}`);
  else textarea.removeAttribute("aria-activedescendant");
}

function createSuggestionItem({ text, probability }, index) {
  const properties = {
    id: `suggestion-${index}`,
    role: "option",
    ariaSelected: index === selectedIndex,
    onmousedown: event => event.preventDefault(), // keeps the focus and the caret in the textarea
    onclick() {
      if (state === State.SHOWING_SUGGESTIONS) acceptSuggestion(text);
    },
  };
  const singleLineText = text.replaceAll("\n", " ↵ ");
  return createElement(
    "li",
    properties,
    createElement("span", { dir: "auto" }, getPartialWord(text), singleLineText),
    createElement("span", { className: "probability" }, formatProbability(probability)),
  );
}

/** Return the letters before the caret, if `suggestionText` completes that word. */
function getPartialWord(suggestionText) {
  const startsWithLetter = /^\p{L}/u.test(suggestionText);
  if (state !== State.SHOWING_SUGGESTIONS || !startsWithLetter) return "";
  const recentText = draft.getTextBeforeCaret().slice(-MAX_WORD_LENGTH);
  return recentText.match(PARTIAL_WORD_PATTERN)?.[0] ?? "";
}

function selectSuggestion(index) {
  selectedIndex = index;
  renderSuggestions();
  getElement(`suggestion-${index}`).scrollIntoView({ block: "nearest" });
}

function acceptSuggestion(text) {
  insertText(text);
  requestSuggestions();
}

function insertText(text, undoGroup) {
  draft.insertGeneratedText(text, undoGroup);
  lastSelection = getSelection();
}

// Generation

function beginGeneration(statusMessage) {
  textarea.focus({ preventScroll: true });
  lastSelection = getSelection();
  suggestTask.cancel();
  setText("write-error", "");
  renderNotes("write-notes", []);
  setState(State.GENERATING, statusMessage);
}

async function generateText(signal) {
  const undoGroup = Symbol("generation");
  textarea.selectionStart = textarea.selectionEnd;
  beginGeneration("Writing…");
  await finishTypedWord(undoGroup, signal);
  const choices = streamCompletion({ ...getRequestFields(), prompt: getPrompt() }, signal);
  for await (const { text, notes, ended: finishReason } of choices) {
    if (text) insertText(text, undoGroup);
    if (notes) renderNotes("write-notes", notes);
    if (FINISH_REASONS_THAT_END_A_LINE.includes(finishReason)) insertText("\n", undoGroup);
  }
}

/** Generation takes the prompt's last word as whole, unless the model predicts characters. */
async function finishTypedWord(undoGroup, signal) {
  const text = getPrompt();
  const isAtWordEnd = !/^\p{L}/u.test(draft.getText().slice(textarea.selectionEnd));
  if (!(isTypingWord() && isAtWordEnd && PARTIAL_WORD_PATTERN.test(text))) return;
  const { model, label, ban } = getRequestFields();
  const ending = await fetchJson("api/word-ending", { body: { model, label, ban, text }, signal });
  if (ending) insertText(ending, undoGroup);
}

function toggleGeneration() {
  if (!modelInfo) return;
  if (state === State.GENERATING) requestSuggestions(); // this cancels the generation
  else generateTask.start();
}

/** Replace the selection, or else the caret's line, and leave the new text selected. */
async function rewriteSelection(signal) {
  const { start, end } = getRewriteRange();
  textarea.setSelectionRange(start, end);
  draft.scrollToCaret();
  beginGeneration("Rewriting…");
  const body = { ...getRequestFields(), prompt: getPrompt(), ...getGapFields(start, end) };
  const { choices: [{ text, notes }] } = await fetchJson("v1/completions", { body, signal });
  signal.throwIfAborted();
  if (!text.trim()) throw new Error("The model found nothing for this gap. Try again.");
  const newEnd = draft.replaceWithGeneratedText(start, end, text.trim());
  textarea.setSelectionRange(start, newEnd);
  renderNotes("write-notes", notes);
}

/** Return the selection or the caret's line, without the whitespace around it. */
function getRewriteRange() {
  const text = draft.getText();
  let { selectionStart: start, selectionEnd: end } = textarea;
  if (!text.slice(start, end).trim()) {
    start = draft.getTextBeforeCaret().lastIndexOf("\n") + 1;
    end = `${text}\n`.indexOf("\n", start);
  }
  const selectedText = text.slice(start, end);
  start += selectedText.length - selectedText.trimStart().length;
  return { start, end: start + selectedText.trim().length };
}

/** Return the request fields for a gap in the draft from `start` to `end`. */
function getGapFields(start, end) {
  const text = draft.getText();
  const lineCount = text.slice(start, end).split(/\n\s*/).length;
  const textAfter = text.slice(end, end + MAX_PROMPT_LENGTH);
  // A list model's lines are independent. For others, "\n" says that the gap ends a line.
  const suffix = modelInfo.lines ? textAfter.split("\n")[0] : textAfter || "\n";
  const startsLine = /(^|\n) *$/.test(text.slice(0, start));
  const isWholeLine = startsLine && /^ *(\n|$)/.test(textAfter);
  return { suffix, num_lines: isWholeLine || lineCount > 1 ? lineCount : null };
}

// Events

/** Run the keyboard shortcut for `event`, and return whether there is one. */
function handleShortcut(event) {
  const { key, altKey } = event;
  const hasCommandKey = event.ctrlKey || event.metaKey;
  if (event.isComposing || event.shiftKey) return false;
  if (key === "Enter" && hasCommandKey) {
    toggleGeneration();
    return true;
  }
  if (key === "Escape" && modelInfo) {
    cancelAndSetState(State.IDLE, DISMISSED_MESSAGE);
    return true;
  }
  if (hasCommandKey) return false;

  const suggestion = getSelectedSuggestion();
  if (key === "Tab" && !altKey) {
    if (suggestion) acceptSuggestion(suggestion.text);
    // While suggestions are loading, Tab must not move the focus.
    return Boolean(suggestion) || state === State.LOADING_SUGGESTIONS;
  }
  // In the middle of the text, arrow keys move the caret unless Alt is held.
  // A held key that moves the caret to the end must stop there.
  if (!suggestion || event.repeat || !(altKey || draft.isCaretAtEnd())) return false;
  return handleArrowKey(event, suggestion);
}

function handleArrowKey({ key, altKey }, suggestion) {
  if (key === "ArrowRight" && !altKey) {
    acceptSuggestion(suggestion.text.match(FIRST_WORD_PATTERN)[0]);
    return true;
  }
  if (key === "ArrowDown") {
    if (selectedIndex + 1 < suggestions.length) selectSuggestion(selectedIndex + 1);
    else requestSuggestions();
    return true;
  }
  if (key === "ArrowUp" && selectedIndex > 0) {
    selectSuggestion(selectedIndex - 1);
    return true;
  }
  return false;
}

textarea.addEventListener("keydown", event => {
  if (handleShortcut(event)) event.preventDefault();
});
textarea.addEventListener("input", () => {
  renderNotes("write-notes", []);
  requestSuggestions(TYPING_DEBOUNCE_MS);
});
document.addEventListener("selectionchange", () => {
  const hasMoved = document.activeElement === textarea && getSelection() !== lastSelection;
  if (hasMoved) requestSuggestions(TYPING_DEBOUNCE_MS);
});
addEventListener("storage", ({ key }) => {
  if (key === draft.STORAGE_KEY && state !== State.IDLE) {
    cancelAndSetState(State.IDLE, "The draft changed in another tab.");
  }
});
fields.model.oninput = () => {
  saveSelectedModel("write", fields.model.value);
  loadModelTask.start();
};
getElement("generation-form").oninput = () => requestSuggestions(OPTIONS_DEBOUNCE_MS);
getElement("rewrite-button").onclick = () => {
  if (modelInfo) rewriteTask.start();
};
getElement("generate-button").onclick = toggleGeneration;
getElement("clear-button").onclick = draft.clearText;
getElement("download-button").onclick = () => {
  downloadBlob("draft.txt", new Blob([draft.getText()], { type: "text/plain;charset=utf-8" }));
};
