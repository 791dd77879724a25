// Makes elements. The names of files and meshes are untrusted, so each reaches a page through these functions, as a
// text node or an attribute's value, and never as markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export function byId(id) {
  return document.getElementById(id);
}

/** An attribute that is `true` is set without a value, and one that is `false` or null is left out. */
function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children);
  return element;
}

/** Makes an HTML element. A child that is not an element becomes text. */
export function html(tag, attributes = {}, ...children) {
  return fillElement(document.createElement(tag), attributes, children);
}

/** Makes an SVG element. A child that is not an element becomes text. */
export function svg(tag, attributes, ...children) {
  return fillElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

/** Makes an element for a path. Its class cuts a long one at the start, and `bdi` keeps the characters in order. */
export function pathLabel(tag, path) {
  return html(tag, { class: "path", title: path }, html("bdi", { dir: "ltr" }, path));
}

export function button(text, onClick, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, text);
  element.onclick = onClick;
  return element;
}

/** Makes a checkbox with its text. Returns the `label` to put into the page, and the `input` inside it. */
export function checkbox(text, isChecked, onChange) {
  const input = html("input", { type: "checkbox", checked: isChecked });
  input.onchange = onChange;
  return { input, label: html("label", {}, input, " ", text) };
}

/** Makes an `option` for each text. Its value is given, since a browser would otherwise tidy the text's blanks. */
export function optionsOf(texts) {
  return texts.map((text) => html("option", { value: text }, text));
}

export function tableRow(cellTag, cells, attributes = {}) {
  return html("tr", attributes, ...cells.map((cell) => html(cellTag, {}, cell)));
}

/** Fills a list with an item for each text. */
export function showLines(list, lines) {
  list.replaceChildren(...lines.map((line) => html("li", {}, line)));
}

/** Whether a key was pressed together with one that makes it the browser's own shortcut. */
export function hasBrowserModifier(event) {
  return event.ctrlKey || event.metaKey || event.altKey;
}
