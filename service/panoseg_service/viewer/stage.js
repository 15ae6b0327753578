// The view of a scene: its toolbar, the selected instance's outline and the read-out under the pointer.

import { Camera, wrap } from "./camera.js";
import { byId, element, swatch } from "./dom.js";
import { listen } from "./gestures.js";
import { Renderer } from "./renderer.js";
import { edges, instanceAt, probe } from "./scene.js";

const [canvas, outline, readout] = ["picture", "outline", "readout"].map(byId);
const isFlat = () => document.querySelector("[name=mode]:checked").value === "flat";

export class Stage {
  #renderer = new Renderer(canvas);
  #hidden = new Set();
  #scene;
  #camera;
  #selected;
  #pointer;
  #flight;
  #frame;

  constructor(onPick) {
    const zoom = (factor) => this.#steer((camera) => camera.set({ zoom: camera.zoom * factor }));
    listen(canvas, {
      zoom,
      drag: (x, y) => this.#steer((camera) => camera.drag(x, y)),
      point: (position) => {
        this.#pointer = position;
        this.#showReadout();
      },
      pick: (position) => {
        const direction = this.#camera.toAngles(...position);
        onPick(direction && instanceAt(this.#scene, direction));
      },
    });
    byId("zoom-in").onclick = () => zoom(1.25);
    byId("zoom-out").onclick = () => zoom(0.8);
    byId("modes").onchange = () =>
      this.#steer((camera) => camera.set({ flat: isFlat(), zoom: 1, ...(isFlat() && { yaw: 0 }) }));
    byId("opacity").oninput = () => this.#redraw();
    new ResizeObserver(() => this.#redraw()).observe(canvas);

    // Phones take the GPU away from a page in the background.
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => {
      this.#renderer = new Renderer(canvas);
      if (this.#scene) this.show(this.#scene);
    });
  }

  get widestPhoto() {
    return Math.min(4096, this.#renderer.widestTexture);
  }

  show(scene) {
    if (scene !== this.#scene) {
      this.#camera = new Camera(canvas, scene.reply, isFlat());
      this.#selected = this.#flight = this.#pointer = null;
      this.#hidden.clear();
    }
    this.#scene = scene;
    this.#renderer.load(scene, this.#camera.wraps);
    byId("stage").hidden = false;
    this.#redraw();
  }

  showClass(id, shown) {
    this.#hidden[shown ? "delete" : "add"](id);
    this.#redraw();
  }

  select(instance) {
    this.#selected = instance;
    this.#redraw();
  }

  turnTo({ yaw, pitch, yaw_range: [left, right], pitch_range: [bottom, top] }) {
    const camera = this.#camera;
    const [across, down] = [right - left + (left > right ? 360 : 0), top - bottom];
    const pixels = (degrees) => (degrees * Math.PI * camera.scale) / camera.zoom / 180;
    const fit = 0.5 * Math.min(canvas.clientWidth / pixels(across), canvas.clientHeight / pixels(down));
    const from = { yaw: camera.yaw, pitch: camera.pitch, zoom: camera.zoom };
    const to = { yaw: from.yaw + wrap(yaw - from.yaw), pitch, zoom: Math.min(Math.max(fit, 0.8), 2) };
    const duration = matchMedia("(prefers-reduced-motion)").matches ? 1 : 500;
    this.#flight = { from, to, duration, start: performance.now() };
    this.#redraw();
  }

  #steer(change) {
    this.#flight = null;
    change(this.#camera);
    this.#redraw();
  }

  #redraw() {
    if (this.#scene) this.#frame ??= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    this.#frame = null;
    const density = Math.min(devicePixelRatio, 2);
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * density));
    if (canvas.width !== width || canvas.height !== height) {
      for (const layer of [canvas, outline]) Object.assign(layer, { width, height });
    }
    this.#camera.set(this.#flight ? this.#fly() : {});
    const classes = this.#scene.reply.classes.filter(({ id }) => !this.#hidden.has(id));
    this.#renderer.draw(this.#camera, classes, byId("opacity").valueAsNumber);
    this.#drawOutline(density);
    this.#showReadout();
  }

  #fly() {
    const { from, to, duration, start } = this.#flight;
    const done = Math.min((performance.now() - start) / duration, 1);
    if (done < 1) this.#redraw();
    else this.#flight = null;
    const eased = done * done * (3 - 2 * done);
    return Object.fromEntries(Object.keys(to).map((key) => [key, from[key] + eased * (to[key] - from[key])]));
  }

  #drawOutline(density) {
    const context = outline.getContext("2d");
    const camera = this.#camera;
    context.reset();
    context.scale(density, density);
    for (const [a, b] of this.#selected ? edges(this.#selected) : []) {
      // Rings are closed along the seam and the poles, where the object itself has no edge.
      const closing = [180, 90].some((limit, axis) => Math.abs(a[axis]) === limit && a[axis] === b[axis]);
      const [from, to] = [camera.toCanvas(...a), camera.toCanvas(...b)];
      if (closing || !from || !to || (camera.flat && Math.abs(from[0] - to[0]) > camera.scale)) continue;
      context.moveTo(...from);
      context.lineTo(...to);
    }
    for (const [strokeStyle, lineWidth] of [
      ["#0009", 5],
      ["white", 2.5],
    ]) {
      Object.assign(context, { strokeStyle, lineWidth, lineCap: "round" }).stroke();
    }
  }

  #showReadout() {
    const direction = this.#pointer && this.#camera.toAngles(...this.#pointer);
    const found = direction && probe(this.#scene, direction);
    readout.hidden = !found;
    if (!found) return;
    const facts = [`${Math.round(100 * found.confidence)}% sure`];
    if (found.metres !== null) facts.push(found.metres ? `${found.metres.toFixed(2)} m` : "no depth");
    readout.replaceChildren(swatch(found.color), element("b", {}, found.name), element("span", {}, facts.join(" · ")));
    const [x, y] = this.#pointer;
    const left = Math.max(4, Math.min(x + 14, canvas.clientWidth - readout.offsetWidth - 4));
    readout.style.translate = `${left}px ${y < 60 ? y + 24 : y - 48}px`;
  }
}
