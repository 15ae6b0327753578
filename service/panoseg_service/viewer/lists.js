// The panel's lists of a result's classes and objects.

import { byId, element, fillList, swatch } from "./dom.js";
import { area, byName, objectSize, percent } from "./wording.js";

const share = (part) => (part < 0.0005 ? "<0.1%" : `${(100 * part).toFixed(1)}%`);
const figures = (texts) => texts.filter(Boolean).map((text) => element("span", {}, text));

export function showClasses(result) {
  const classes = result.reply.classes.toSorted((a, b) => b.coverage - a.coverage);
  const rows = classes.map(({ name, color, coverage, area_m2 }) => {
    const box = swatch(color, "input", { type: "checkbox", onchange: () => result.showClasses([name], box.checked) });
    result.watch(() => (box.checked = !result.hidden.has(name)));
    const cells = figures([area(area_m2), share(coverage)]);
    return element("label", { title: "Show or hide" }, box, element("b", {}, name), ...cells);
  });
  fillList("legend", rows);
  byId("legend-columns").textContent = result.reply.depth ? "Visible area, and share of the view" : "Share of the view";
  const toggle = byId("toggle-all");
  toggle.onclick = () =>
    result.showClasses(
      classes.map(({ name }) => name),
      result.hidden.size > 0,
    );
  result.watch(() => (toggle.textContent = result.hidden.size ? "Show all" : "Hide all"));
}

export function showObjects(result, onChoose) {
  const objects = result.scene.objects.toSorted(byName);
  fillList(
    "instances",
    objects.map((object) => objectRow(result, object, percent(object.score), onChoose)),
  );
  byId("instance-count").textContent = `${objects.length} found`;
  byId("instance-columns").textContent = objects.some(objectSize) ? "Size and confidence" : "Confidence";
}

/** A button with an object's name, its size and one more figure. It is pressed while the object is selected. */
export function objectRow(result, object, figure, onChoose) {
  const cells = [swatch(object.color), element("b", {}, object.name), ...figures([objectSize(object), figure])];
  const row = element("button", { onclick: () => onChoose(object) }, ...cells);
  result.watch(() => (row.ariaPressed = String(result.selected === object)));
  return row;
}

export function scrollToSelected() {
  byId("instances").querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
}
