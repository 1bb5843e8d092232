// The editor's text, the author of each of its characters, and its undo history.
//
// The editor is a plain textarea, so selection and input methods are native. Undo is not: the
// browser's history knows nothing of authors, reloads or other tabs.

import {
  AUTHOR_MODEL,
  AUTHOR_USER,
  renderBackdrop,
  renderGhostText,
  scrollToLine,
} from "./backdrop.js";
import { createElement, getElement, setText } from "./dom.js";
import { formatCount } from "./format.js";
import { EditHistory, applyEdit, sliceSpan } from "./history.js";

// The stored format: JSON with the draft's `text` and `authors`, and optionally its `history` and
// the span that was last `copied`.
export const STORAGE_KEY = "textgen.draft";

const WORD_PATTERN = /[\p{L}\p{N}]\S*/gu;
const PHRASE_END_PATTERN = /[\p{Terminal_Punctuation}\n]$/u;
const WORD_START_PATTERN = /^[“‘(]?[\p{L}\p{N}]/u;
const UNSPACED_SCRIPT_PATTERN = /[\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff\uff00-\uffef]/;
const UNDO_GROUP_BY_INPUT_TYPE = {
  insertText: "typing",
  insertCompositionText: "typing",
  insertLineBreak: "typing",
  deleteContentBackward: "deleting",
  deleteContentForward: "deleting",
};
const PASTE_INPUT_TYPES = ["insertFromPaste", "insertFromDrop"];
const SAVE_DELAY_MS = 300;

const textarea = getElement("draft");

let draft; // a span: see history.js
let history;
let copiedSpan;
let editStartIndex = 0;
let paddingIndex; // of the space that the last edit added after generated text, if it added one
let saveTimer;

export function getText() {
  return draft.text;
}

export function getTextBeforeCaret() {
  return draft.text.slice(0, textarea.selectionStart);
}

export function isCaretAtEnd() {
  return textarea.selectionStart === draft.text.length;
}

export function isCaretAfterUserText() {
  return draft.authors[textarea.selectionStart - 1] === AUTHOR_USER;
}

/**
 * Insert `text` at the caret, with a space after the caret if a word follows.
 * Consecutive insertions with the same `undoGroup` are one undo step.
 */
export function insertGeneratedText(text, undoGroup) {
  const start = textarea.selectionStart;
  const end = start === paddingIndex ? start + " ".length : start;
  const padding = needsSpaceBetween(text, draft.text.slice(end)) ? " " : "";
  const newEnd = replaceWithGeneratedText(start, end, text + padding, undoGroup);
  const caretIndex = newEnd - padding.length;
  textarea.setSelectionRange(caretIndex, caretIndex);
  if (padding) paddingIndex = caretIndex;
  scrollIfCaretAtEnd();
}

function needsSpaceBetween(before, after) {
  const isUnspaced = UNSPACED_SCRIPT_PATTERN.test(before.slice(-1) + after.slice(0, 1));
  return /\S$/.test(before) && WORD_START_PATTERN.test(after) && !isUnspaced;
}

/** Replace the range from `start` to `end` with `text`, and return the index after it. */
export function replaceWithGeneratedText(start, end, text, undoGroup) {
  const inserted = createSpan(text.replace(/\r\n?/g, "\n"), AUTHOR_MODEL); // as a textarea does
  const edit = { index: start, removed: sliceSpan(draft, start, end), inserted };
  history.record(edit, undoGroup);
  applyToTextarea(edit);
  textarea.focus({ preventScroll: true });
  return textarea.selectionEnd;
}

export function scrollToCaret() {
  scrollToLine(getTextBeforeCaret().split("\n").length - 1);
}

export function scrollIfCaretAtEnd() {
  const viewport = getElement("editor-viewport");
  if (isCaretAtEnd()) viewport.scrollTop = viewport.scrollHeight;
}

export function clearText() {
  if (!draft.text) return;
  const edit = { index: 0, removed: draft, inserted: createSpan("", AUTHOR_USER) };
  history.record(edit);
  applyAsInput(edit);
}

/** Preview the first line of `suggestion`, but only at the end, where it displaces no text. */
export function setGhostText(suggestion) {
  renderGhostText(isCaretAtEnd() ? suggestion.split("\n")[0] : "");
}

function createSpan(text, author) {
  return { text, authors: author.repeat(text.length) };
}

function updateDraft(edit) {
  draft = applyEdit(draft, edit);
  paddingIndex = undefined;
  renderDraft();
  saveTimer ??= setTimeout(saveDraft, SAVE_DELAY_MS);
}

function applyToTextarea(edit) {
  const { index, removed, inserted } = edit;
  textarea.setRangeText(inserted.text, index, index + removed.text.length, "end");
  updateDraft(edit);
}

/** Apply `edit`, if there is one, and notify the textarea's listeners as typing does. */
function applyAsInput(edit) {
  if (!edit) return;
  applyToTextarea(edit);
  textarea.focus({ preventScroll: true });
  scrollToCaret();
  textarea.dispatchEvent(new Event("input"));
}

function handleBeforeInput(event) {
  editStartIndex = textarea.selectionStart;
  if (!event.inputType.startsWith("history")) return;
  event.preventDefault(); // from a menu or a gesture
  applyAsInput(event.inputType === "historyUndo" ? history.undo() : history.redo());
}

function handleInput({ inputType }) {
  if (textarea.value === draft.text && !PASTE_INPUT_TYPES.includes(inputType)) return;
  if (inputType === "insertFromDrop") editStartIndex = textarea.selectionStart;
  const edit = findUserEdit(textarea.value);
  if (PASTE_INPUT_TYPES.includes(inputType) && edit.inserted.text === copiedSpan?.text) {
    edit.inserted = copiedSpan;
  }
  history.record(edit, UNDO_GROUP_BY_INPUT_TYPE[inputType]);
  if (PHRASE_END_PATTERN.test(edit.inserted.text)) history.closeGroup();
  updateDraft(edit);
}

/** An edit replaces one range, which ends at the caret. */
function findUserEdit(newText) {
  const { text } = draft;
  const minLength = Math.min(text.length, newText.length);

  const maxSuffixLength = Math.min(minLength, newText.length - textarea.selectionEnd);
  let suffixLength = 0;
  while (
    suffixLength < maxSuffixLength &&
    text[text.length - 1 - suffixLength] === newText[newText.length - 1 - suffixLength]
  ) {
    suffixLength++;
  }

  const maxIndex = Math.min(minLength - suffixLength, editStartIndex);
  let index = 0;
  while (index < maxIndex && text[index] === newText[index]) index++;

  return {
    index,
    removed: sliceSpan(draft, index, text.length - suffixLength),
    inserted: createSpan(newText.slice(index, newText.length - suffixLength), AUTHOR_USER),
  };
}

/** The browser sends no beforeinput event for these keys while its own history is empty. */
function handleUndoShortcut(event) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey) return;
  // A layout without Latin letters has the shortcuts at their US positions.
  const isAsciiKey = /^[ -~]$/.test(event.key);
  const letter = (isAsciiKey ? event.key : event.code.replace("Key", "")).toLowerCase();
  if (letter !== "z" && !(letter === "y" && event.ctrlKey)) return;
  event.preventDefault();
  applyAsInput(letter === "z" && !event.shiftKey ? history.undo() : history.redo());
}

function recordCopiedSpan() {
  if (textarea.selectionStart === textarea.selectionEnd) return;
  copiedSpan = sliceSpan(draft, textarea.selectionStart, textarea.selectionEnd);
  saveTimer ??= setTimeout(saveDraft, SAVE_DELAY_MS);
}

function renderDraft() {
  renderBackdrop(draft);
  const wasCleared = !draft.text && history.undoStack.length > 0;
  getElement("restore-hint").hidden = !wasCleared;
  getElement("word-counts").hidden = wasCleared;
  getElement("undo-button").disabled = history.undoStack.length === 0;
  getElement("redo-button").disabled = history.redoStack.length === 0;
}

function renderWordCounts() {
  const countByAuthor = { [AUTHOR_USER]: 0, [AUTHOR_MODEL]: 0 };
  for (const { index } of draft.text.matchAll(WORD_PATTERN)) countByAuthor[draft.authors[index]]++;
  getElement("word-counts").replaceChildren(
    `${formatCount(countByAuthor[AUTHOR_USER], "word")} yours · `,
    createElement("mark", {}, `${countByAuthor[AUTHOR_MODEL].toLocaleString()} the model’s`),
  );
}

function saveDraft() {
  cancelSave();
  renderWordCounts();
  const isSaved = tryToStore({ ...draft, history, copied: copiedSpan }) || tryToStore(draft);
  const message = "The browser’s storage is full. Download the draft before you leave.";
  setText("draft-error", isSaved ? "" : message);
}

function cancelSave() {
  clearTimeout(saveTimer);
  saveTimer = undefined;
}

function tryToStore(record) {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(record));
    return true;
  } catch {
    return false;
  }
}

function loadDraft() {
  cancelSave();
  const record = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? {};
  draft = { text: record.text ?? "", authors: record.authors ?? "" };
  history = new EditHistory(record.history);
  copiedSpan = record.copied;
  paddingIndex = undefined;
  textarea.value = draft.text;
  renderDraft();
  renderWordCounts();
}

textarea.addEventListener("beforeinput", handleBeforeInput);
textarea.addEventListener("input", handleInput);
textarea.addEventListener("keydown", handleUndoShortcut);
for (const eventType of ["copy", "cut", "dragstart"]) {
  textarea.addEventListener(eventType, recordCopiedSpan);
}
getElement("undo-button").onclick = () => applyAsInput(history.undo());
getElement("redo-button").onclick = () => applyAsInput(history.redo());
// Keep tabs in sync, so that a stale tab never overwrites a newer draft.
addEventListener("storage", ({ key }) => {
  if (key === STORAGE_KEY) loadDraft();
});
for (const eventType of ["blur", "pagehide"]) {
  addEventListener(eventType, () => {
    if (saveTimer) saveDraft();
  });
}
loadDraft();
