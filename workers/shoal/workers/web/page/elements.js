// Builds elements. Strings only ever become text nodes or attribute values, never markup.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((c) => c != null && c !== false);

export const html = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces a node's children unless they are the same, so that selections and focus survive. */
export function fill(node, ...children) {
  const wanted = node.cloneNode();
  wanted.append(...present(children));
  if (!wanted.isEqualNode(node)) node.replaceChildren(...wanted.childNodes);
}

export const note = (text) => html("p", { class: "note" }, text);

export const row = (cell, values) => html("tr", {}, values.map((value) => html(cell, {}, value)));

export const figures = (values) =>
  Object.entries(values).map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value)));

export const labelled = (text, control) => html("label", {}, html("span", {}, text), control);
