// The undo history of the draft. It is plain data, which is saved with the draft for all tabs.
//
// A span is {text, authors}, with an author code for each character. An edit is {index, removed,
// inserted}: at `index`, the span `removed` was replaced by the span `inserted`.

const MAX_EDITS = 200;
const MAX_CHARACTERS = 200_000; // in all edits but the last, which is kept at any size

export function sliceSpan({ text, authors }, start, end) {
  return { text: text.slice(start, end), authors: authors.slice(start, end) };
}

function joinSpans(...spans) {
  return {
    text: spans.map(span => span.text).join(""),
    authors: spans.map(span => span.authors).join(""),
  };
}

/** Return `span` after `edit`. */
export function applyEdit(span, { index, removed, inserted }) {
  const after = sliceSpan(span, index + removed.text.length);
  return joinSpans(sliceSpan(span, 0, index), inserted, after);
}

export class EditHistory {
  #openGroup;

  constructor({ undoStack = [], redoStack = [] } = {}) {
    this.undoStack = undoStack;
    this.redoStack = redoStack;
  }

  /** Add `edit`. Adjacent edits with the same `group`, if they have one, become one undo step. */
  record(edit, group) {
    const previous = this.undoStack.at(-1);
    const continuesGroup = group && group === this.#openGroup && areAdjacent(previous, edit);
    this.undoStack.push(continuesGroup ? mergeEdits(this.undoStack.pop(), edit) : edit);
    this.redoStack = [];
    this.#openGroup = group;
    this.#dropOldestEdits();
  }

  /** Make the next edit a new undo step. */
  closeGroup() {
    this.#openGroup = undefined;
  }

  /** Return the edit that reverts the last step, if there is one. */
  undo() {
    return this.#moveInverse(this.undoStack, this.redoStack);
  }

  redo() {
    return this.#moveInverse(this.redoStack, this.undoStack);
  }

  #moveInverse(source, destination) {
    this.closeGroup();
    if (!source.length) return undefined;
    const { index, removed, inserted } = source.pop();
    destination.push({ index, removed: inserted, inserted: removed });
    return destination.at(-1);
  }

  #dropOldestEdits() {
    let characterCount = 0;
    const lastDroppedIndex = this.undoStack.slice(0, -1).findLastIndex(({ removed, inserted }) => {
      characterCount += removed.text.length + inserted.text.length;
      return characterCount > MAX_CHARACTERS;
    });
    this.undoStack = this.undoStack.slice(lastDroppedIndex + 1).slice(-MAX_EDITS);
  }
}

function areAdjacent(first, second) {
  return (
    second.index <= first.index + first.inserted.text.length &&
    second.index + second.removed.text.length >= first.index
  );
}

/** Return one edit with the effect of `first` and then the adjacent `second`. */
function mergeEdits(first, second) {
  const offset = second.index - first.index;
  return {
    index: Math.min(first.index, second.index),
    removed: joinSpans(
      sliceSpan(second.removed, 0, Math.max(0, -offset)),
      first.removed,
      sliceSpan(second.removed, first.inserted.text.length - offset),
    ),
    inserted: joinSpans(
      sliceSpan(first.inserted, 0, Math.max(0, offset)),
      second.inserted,
      sliceSpan(first.inserted, offset + second.removed.text.length),
    ),
  };
}
