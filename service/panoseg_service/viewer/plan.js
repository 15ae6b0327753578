// The server's floor plan, with the direction of view and the openings to pick laid over it.

import { byId, svgElement } from "./dom.js";
import { toVector } from "./sphere.js";

// The sheet is lettered for A4, and is shown at a third of that size.
const TEXT_SCALE = 1.4;

const view = svgElement("polygon", { id: "plan-view", "clip-path": "url(#plan-floor)" });
let drawing;

/** Calls `onChoose(object)` for a door or a window, and `onFace([x, y])`, in metres, for any other point. */
export function showPlan(result, { onChoose, onFace }) {
  const { plan_svg, room } = result.reply;
  byId("plan").hidden = !plan_svg;
  if (!plan_svg) return byId("plan").replaceChildren();
  const sheet = new DOMParser().parseFromString(plan_svg, "image/svg+xml");
  const inMetres = sheet.getElementById("metres");
  drawing = sheet.getElementById("drawing");
  for (const text of drawing.querySelectorAll("text"))
    text.setAttribute("font-size", TEXT_SCALE * text.getAttribute("font-size"));

  const openings = result.scene.openings.map((object) => {
    const points = [object.opening.start_m, object.opening.end_m].join(" ");
    const mark = svgElement("polyline", { class: "opening", points }, svgElement("title", {}, object.name));
    mark.onclick = (event) => {
      event.stopPropagation();
      onChoose(object);
    };
    result.watch(() => mark.classList.toggle("selected", result.selected === object));
    return mark;
  });
  const floor = svgElement(
    "clipPath",
    { id: "plan-floor" },
    svgElement("polygon", { points: room.outline_m.join(" ") }),
  );
  const layer = svgElement("g", { transform: inMetres.getAttribute("transform") }, floor, view, ...openings);
  const svg = svgElement("svg", { role: "img", "aria-label": "Floor plan" }, drawing, layer);
  svg.onclick = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(layer.getScreenCTM().inverse());
    onFace([x, y]);
  };
  byId("plan").replaceChildren(svg);
  crop();
}

/** Both in degrees. */
export function showViewOnPlan(yaw, fieldOfView) {
  const beyondAnyWall = 1000;
  const arc = [-0.5, -0.25, 0, 0.25, 0.5].map((share) => toVector({ yaw: yaw + share * fieldOfView, pitch: 0 }));
  view.setAttribute("points", ["0,0", ...arc.map(([x, y]) => [beyondAnyWall * x, beyondAnyWall * y])].join(" "));
}

/** Leave out the sheet's margins. A drawing has a size only while it is on show. */
function crop() {
  if (!drawing?.isConnected) return;
  const { x, y, width, height } = drawing.getBBox();
  drawing.ownerSVGElement.setAttribute("viewBox", [x, y, width, height].join(" "));
}
new ResizeObserver(crop).observe(byId("plan"));
