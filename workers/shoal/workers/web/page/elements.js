// Builds elements. Strings only ever become text nodes or attribute values, never markup.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[`on${name}`] = value;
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

/** Makes a node's children like these. It keeps the nodes that it can, so that focus, selections,
 * scrolling and a click under way all outlast a refresh. */
export function fill(node, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((next, at) => {
    const old = node.childNodes[at];
    if (!old) node.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old instanceof Element) makeLike(old, next);
    else if (old.data !== next.data) old.data = next.data;
  });
  while (node.childNodes.length > wanted.length) node.lastChild.remove();
}

function makeLike(old, next) {
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) {
    if (name === "style") old.style.cssText = value; // the page's policy forbids the attribute
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const { onclick, onchange, selectedIndex } = next;
  fill(Object.assign(old, { onclick, onchange }), [...next.childNodes]);
  if (old.selectedIndex !== selectedIndex) old.selectedIndex = selectedIndex;
}

export const note = (text) => html("p", { class: "note" }, text);

/** A worker's sentence, which has names in backticks. */
export const prose = (text) => text.split(/`([^`]*)`/).map((part, at) => (at % 2 ? html("code", {}, part) : part));

export const pill = (tone, text) => html("span", { class: `pill ${tone}` }, text);

export const button = (text, click, attributes) => html("button", { type: "button", click, ...attributes }, text);

/** For users' text, which may be of any length. */
export const boxed = (...text) => html("div", { class: "boxed" }, text);

export const row = (cell, values) => html("tr", {}, values.map((value) => html(cell, {}, value)));

export const figures = (values) =>
  Object.entries(values).map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value)));

export const labelled = (text, control) => html("label", {}, html("span", {}, text), control);

/** `options` are pairs of a value and its text. */
export const chooser = (label, options, chosen, choose) =>
  labelled(label, html("select", { "aria-label": label, change: ({ target }) => choose(target.value) },
    options.map(([value, text]) => html("option", { value, selected: value === chosen }, text))));
