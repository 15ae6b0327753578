export const byId = (id) => document.getElementById(id);

/** A new element. Strings among its children become text, never markup. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function swatch(color, tag = "i", properties = {}) {
  const node = element(tag, { className: "swatch", ...properties });
  node.style.setProperty("--color", color);
  return node;
}

export function fillList(id, rows) {
  byId(id).replaceChildren(...rows.map((row) => element("li", {}, row)));
}

/** One button for each entry of `{ name: action }`. */
export function buttons(actions) {
  return Object.entries(actions).map(([name, onclick]) => element("button", { onclick }, name));
}
