// DOM helpers. Text is inserted only as text nodes, never as HTML.

export function getElement(id) {
  return document.getElementById(id);
}

export function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

/** Set the text of the element `id` if it differs, so that screen readers do not repeat it. */
export function setText(id, text) {
  const element = getElement(id);
  const newText = text ?? "";
  if (element.textContent !== newText) element.textContent = newText;
}
