// The element behind the draft's textarea, which highlights generated text and shows ghost text.

import { createElement, getElement } from "./dom.js";
import { sliceSpan } from "./history.js";

export const AUTHOR_USER = "u";
export const AUTHOR_MODEL = "m";
const AUTHOR_SPAN_PATTERN = /u+|m+/g;

const backdrop = getElement("draft-backdrop");
const ghostText = createElement("span", { className: "ghost-text" });
// Without a break opportunity, ghost text could wrap a partial word onto the next row.
const ghostTextBreak = createElement("wbr");

let renderedLines = [];

export function renderGhostText(text) {
  ghostText.textContent = text;
}

export function scrollToLine(lineIndex) {
  backdrop.children[lineIndex].scrollIntoView({ block: "nearest" });
}

/** Show the span `draft`. Only changed lines are replaced, so that a long draft stays fast. */
export function renderBackdrop(draft) {
  const lines = splitLines(draft);
  const minLineCount = Math.min(lines.length, renderedLines.length);
  let prefixCount = 0;
  while (
    prefixCount < minLineCount &&
    areLinesEqual(lines[prefixCount], renderedLines[prefixCount])
  ) {
    prefixCount++;
  }
  let suffixCount = 0;
  while (
    suffixCount < minLineCount - prefixCount &&
    areLinesEqual(lines.at(-1 - suffixCount), renderedLines.at(-1 - suffixCount))
  ) {
    suffixCount++;
  }

  ghostText.textContent = "";
  for (let index = renderedLines.length - suffixCount - 1; index >= prefixCount; index--) {
    backdrop.children[index].remove();
  }
  const fragment = new DocumentFragment();
  for (const line of lines.slice(prefixCount, lines.length - suffixCount)) {
    fragment.append(createLineElement(line));
  }
  backdrop.insertBefore(fragment, backdrop.children[prefixCount] ?? null);
  backdrop.lastChild.append(ghostTextBreak, ghostText);
  renderedLines = lines;
}

/** Return a span for each line. */
function splitLines(draft) {
  const lines = [];
  let start = 0;
  for (const lineText of draft.text.split("\n")) {
    const end = start + lineText.length;
    lines.push(sliceSpan(draft, start, end));
    start = end + "\n".length;
  }
  return lines;
}

function areLinesEqual(first, second) {
  return first.text === second.text && first.authors === second.authors;
}

function createLineElement(line) {
  const nodes = [...line.authors.matchAll(AUTHOR_SPAN_PATTERN)].map(match => {
    const spanText = line.text.slice(match.index, match.index + match[0].length);
    const isGenerated = line.authors[match.index] === AUTHOR_MODEL;
    return isGenerated ? createElement("mark", {}, spanText) : spanText;
  });
  return createElement("div", {}, ...nodes);
}
