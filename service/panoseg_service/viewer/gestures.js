// Mouse, touch and keyboard on the canvas, as calls to drag, zoom, point, aim and pick.
// A position is in CSS pixels. Where it is left out, the keyboard's aim is meant.

const KEY_STEP = 48;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };

export function listen(canvas, { drag, zoom, point, aim, pick }) {
  const pressed = new Map();
  const position = (event) => [event.offsetX, event.offsetY];
  const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  let travelled = 0;

  let usingKeyboard = false;
  addEventListener("keydown", () => (usingKeyboard = true), true);
  addEventListener("pointerdown", () => (usingKeyboard = false), true);
  canvas.onfocus = () => usingKeyboard && aim(0, 0);

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    travelled = pressed.size ? Infinity : 0;
    pressed.set(event.pointerId, position(event));
    point(position(event));
  };
  canvas.onpointermove = (event) => {
    const [before, now] = [pressed.get(event.pointerId), position(event)];
    point(now);
    if (!before) return;
    const other = [...pressed.values()].find((finger) => finger !== before);
    drag((now[0] - before[0]) / pressed.size, (now[1] - before[1]) / pressed.size);
    if (other)
      zoom(
        distance(now, other) / distance(before, other) || 1,
        now.map((at, axis) => (at + other[axis]) / 2),
      );
    travelled += distance(before, now);
    pressed.set(event.pointerId, now);
  };
  canvas.onpointerup = (event) => pressed.delete(event.pointerId) && travelled < 6 && pick(position(event));
  canvas.onpointercancel = (event) => pressed.delete(event.pointerId);
  // A finger leaves as soon as it lifts, and only then can its read-out be seen.
  canvas.onpointerleave = (event) => event.pointerType === "touch" || point(null);
  canvas.onblur = () => point(null);

  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 600)), position(event));
  };
  canvas.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) aim(...ARROWS[event.key].map((sign) => sign * (event.shiftKey ? KEY_STEP / 6 : KEY_STEP)));
    else if (event.key in ZOOMS) zoom(ZOOMS[event.key]);
    else if (event.key === "Enter") pick();
    else return;
    event.preventDefault();
    aim(0, 0);
  };
}
