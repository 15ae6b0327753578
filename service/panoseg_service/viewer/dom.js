export const byId = (id) => document.getElementById(id);

/** A new element. Strings among its children become text, never markup. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function swatch(color, tag = "i", properties = {}) {
  const node = element(tag, { className: "swatch", ...properties });
  node.style.setProperty("--color", color);
  return node;
}
