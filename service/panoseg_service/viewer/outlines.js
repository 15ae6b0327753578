// Lines over the picture: the room's walls, and the selected object.

import { trueEdges } from "./scene.js";

/** `density` is the canvas's pixels to a CSS pixel. */
export function drawOutlines(canvas, density, camera, { walls, selected }) {
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(density, density);
  context.lineCap = "round";
  const stroke = (edges, color, width) => {
    context.beginPath();
    for (const edge of edges) {
      const [from, to] = edge.map((direction) => camera.toCanvas(direction));
      // In the flat view, an edge may leave on one side and come back on the other.
      if (!from || !to || (camera.flat && Math.abs(from[0] - to[0]) > camera.scale)) continue;
      context.moveTo(...from);
      context.lineTo(...to);
    }
    Object.assign(context, { strokeStyle: "#0009", lineWidth: 2 * width }).stroke();
    Object.assign(context, { strokeStyle: color, lineWidth: width }).stroke();
  };
  stroke(walls, "#ffd966", 1.5);
  if (selected) stroke(trueEdges(selected), "white", 2.5);
}
