// Figures, and the server's messages, in the page's own words.

import { fieldTitle } from "./inputs.js";

export const metres = (value) => `${value.toFixed(2)} m`;
export const area = (value) => (value === null ? "" : value ? `${value.toFixed(value < 1 ? 2 : 1)} m²` : "no depth");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const byName = (a, b) => a.name.localeCompare(b.name, "en", { numeric: true });
export const list = (names) => new Intl.ListFormat("en-GB").format(names);
const widthByHeight = (width, height) => `${width.toFixed(2)} × ${metres(height)}`;

function openingSize({ start_m: [x0, y0], end_m: [x1, y1], bottom_m, top_m }) {
  return widthByHeight(Math.hypot(x1 - x0, y1 - y0), top_m - bottom_m);
}

/** Width × height; for something that lies flat, the area says more. */
export function objectSize({ opening, width_m, height_m, area_m2 }) {
  if (opening) return openingSize(opening);
  return height_m > 0.1 * width_m ? widthByHeight(width_m, height_m) : area(area_m2);
}

// The server writes a remedy as `option=value`.
const REMEDY = /\b(set )?([a-z_]+)=(-?[\w.]*\w(?:[-+]\d+|,-?[\d.]*\d)?)/gi;
// The other options' names are also plain words.
const OPTION = /\b(an? |its |the )?(rgb|[a-z]+_[a-z]+)\b/g;

/** A refusal or a warning as `{ text, actions }`. Each remedy in it becomes an action that calls `apply(name, value)`. */
export function reword(message, apply) {
  const actions = {};
  const inWords = (name, article = "the ") => article + fieldTitle(name).toLowerCase();
  const sentence = (text) => text.replace(/(^|\. )[a-z]/g, (start) => start.toUpperCase()).replace(/\.?$/, ".");
  const [, field, reason] = message.match(/^(?:([a-z_]+): )?(.*)$/s);
  const text = (fieldTitle(field) ? reason : message)
    .replace(REMEDY, (whole, set, name, value) => {
      if (!fieldTitle(name)) return whole;
      actions[name === field ? `Use ${value}` : `Use ${inWords(name)} ${value}`] = () => apply(name, value);
      return set ? `${set}${inWords(name)} to ${value}` : `${inWords(name)} ${value}`;
    })
    .replace(OPTION, (whole, article, name) => (fieldTitle(name) ? inWords(name, article) : whole));
  return { text: sentence(fieldTitle(field) ? `${fieldTitle(field)}: ${text}` : text), actions };
}
