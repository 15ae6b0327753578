// The side panel's account of a scene: key figures, warnings, the legend and the instances.

import { byId, element, swatch } from "./dom.js";

const percent = (share) => (share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const area = (value) => (value === null ? "" : value ? `${value.toFixed(value < 1 ? 2 : 1)} m²` : "no depth");
const figures = (...texts) => texts.filter(Boolean).map((text) => element("span", {}, text));

export function showResults({ reply, classes }, { onToggle, onChoose }) {
  byId("facts").replaceChildren(
    ...facts(reply).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))),
  );
  byId("warnings").replaceChildren(...reply.warnings.map((warning) => element("li", {}, warning)));

  const legend = reply.classes
    .toSorted((a, b) => b.coverage - a.coverage)
    .map(({ id, name, color, coverage, area_m2 }) => {
      const box = swatch(color, "input", {
        type: "checkbox",
        checked: true,
        onchange: () => onToggle(id, box.checked),
      });
      return element(
        "label",
        { title: "Show or hide" },
        box,
        element("b", {}, name),
        ...figures(area(area_m2), percent(coverage)),
      );
    });
  fill("legend", "class-count", legend);

  const counts = new Map();
  const instances = reply.instances.map((instance) => {
    const { id, label, class_id, score } = instance;
    counts.set(label, (counts.get(label) ?? 0) + 1);
    return element(
      "button",
      { value: id, ariaPressed: "false", title: "Size and confidence", onclick: () => onChoose(instance) },
      swatch(classes.get(class_id).color),
      element("b", {}, `${label} ${counts.get(label)}`),
      ...figures(size(instance), `${Math.round(100 * score)}%`),
    );
  });
  fill("instances", "instance-count", instances);

  document.querySelector("#downloads [value=ply]").disabled = !reply.depth;
  byId("results").hidden = false;
}

export function markSelected(instance) {
  for (const button of byId("instances").querySelectorAll("button")) {
    button.ariaPressed = String(Number(button.value) === instance?.id);
    if (button.ariaPressed === "true") button.scrollIntoView({ block: "nearest" });
  }
}

/** Width × height; for something that lies flat, the area says more. */
function size({ width_m, height_m, area_m2 }) {
  return height_m > 0.1 * width_m ? `${width_m.toFixed(2)} × ${height_m.toFixed(2)} m` : area(area_m2);
}

function facts({ depth, ceiling_height_m, classes, timings_ms }) {
  const floor = classes.find(({ name }) => name === "floor")?.area_m2;
  const seconds = Object.values(timings_ms).reduce((sum, time) => sum + time, 0) / 1000;
  return [
    ceiling_height_m && ["Ceiling height", `${ceiling_height_m.toFixed(2)} m`],
    floor && ["Visible floor", area(floor)],
    depth && ["Depth unit", depth.unit],
    !depth && ["Labelled in", `${seconds.toFixed(1)} s`],
  ].filter(Boolean);
}

function fill(list, counter, rows) {
  byId(list).replaceChildren(...rows.map((row) => element("li", {}, row)));
  byId(counter).textContent = rows.length;
}
