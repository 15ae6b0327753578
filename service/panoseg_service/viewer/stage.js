// The view of a result: its toolbar, its outlines, and the read-out under the pointer or the keyboard's aim.

import { Camera } from "./camera.js";
import { byId, element, swatch } from "./dom.js";
import { listen } from "./gestures.js";
import { drawOutlines } from "./outlines.js";
import { Renderer } from "./renderer.js";
import { objectAt, probe, viewOf } from "./scene.js";
import { RADIANS, clamp, wrap } from "./sphere.js";
import { metres, objectSize, percent } from "./wording.js";

const [canvas, outline, readout, aimMark] = ["picture", "outline", "readout", "aim"].map(byId);
const isFlat = () => document.querySelector("[name=mode]:checked").value === "flat";
const AIM = Symbol("the keyboard's aim");

export class Stage {
  #renderer = new Renderer(canvas);
  #onView;
  #result;
  #camera;
  /** A position on the canvas, `AIM` or null. */
  #pointer;
  #flight;
  #frame;

  /** Calls `onView(yaw, fieldOfView)`, in degrees and level axes, whenever the view is drawn. */
  constructor(onView) {
    this.#onView = onView;
    const zoom = (factor, position) =>
      this.#steer((camera) =>
        position ? camera.zoomAt(factor, ...position) : camera.set({ zoom: camera.zoom * factor }),
      );
    listen(canvas, {
      zoom,
      drag: (x, y) => this.#steer((camera) => camera.drag(x, y)),
      point: (position) => {
        this.#pointer = position;
        this.#showReadout();
      },
      aim: (x, y) => {
        this.#pointer = AIM;
        if (x || y) this.#steer((camera) => camera.moveAim(x, y));
        else this.#redraw();
      },
      pick: (position = AIM) => {
        const direction = this.#directionAt(position);
        this.#result.select(direction && objectAt(this.#result.scene, direction));
      },
    });
    byId("zoom-in").onclick = () => zoom(1.25);
    byId("zoom-out").onclick = () => zoom(0.8);
    byId("modes").onchange = () => this.#steer((camera) => camera.setFlat(isFlat()));
    byId("opacity").oninput = byId("walls").oninput = () => this.#redraw();
    byId("clear").onclick = () => {
      this.#result.select(null);
      canvas.focus();
    };
    new ResizeObserver(() => this.#redraw()).observe(canvas);

    // Phones take the GPU away from a page in the background.
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => {
      this.#renderer = new Renderer(canvas);
      if (this.#result) this.#load();
    });
  }

  /** A little over 8K, or 4K on a phone, so that a photo of just that width is seen not to have been shrunk. */
  get widestPhoto() {
    return Math.min(matchMedia("(pointer: coarse)").matches ? 4100 : 8200, this.#renderer.widestTexture);
  }

  show(result) {
    const before = this.#result?.inputs.rgb === result.inputs.rgb && this.#camera;
    byId("stage").hidden = false;
    this.#result = result;
    this.#flight = null;
    this.#camera = new Camera(canvas, result.scene, isFlat());
    if (before) this.#camera.set({ ...before.aim, zoom: before.zoom });
    this.#load();
    result.watch(() => {
      showSelection(result.selected);
      this.#redraw();
    });
  }

  turnTo(object) {
    const camera = this.#camera;
    const { direction, radius } = viewOf(object, camera.target);
    const room = 0.35 * Math.min(canvas.clientWidth, canvas.clientHeight);
    const fit = (room * camera.zoom) / (camera.scale * radius * RADIANS);
    this.#flyTo({ ...camera.pose.toLevel(direction), zoom: clamp(fit, 0.8, 2) });
  }

  /** Turn to a point of the plan. */
  face([x, y]) {
    const direction = this.#result.scene.pose.toPhoto([x, y, 0]);
    this.#flyTo({ ...this.#camera.pose.toLevel(direction), zoom: this.#camera.zoom });
  }

  #flyTo(to) {
    const { aim, zoom, wraps } = this.#camera;
    // The short way round exists only in a whole panorama.
    if (wraps) to.yaw = aim.yaw + wrap(to.yaw - aim.yaw);
    const duration = matchMedia("(prefers-reduced-motion)").matches ? 0 : 500;
    this.#flight = { from: { ...aim, zoom }, to, duration, start: performance.now() };
    this.#redraw();
  }

  #load() {
    this.#renderer.load(this.#result.scene, this.#camera.wraps);
    this.#redraw();
  }

  #steer(change) {
    this.#flight = null;
    change(this.#camera);
    this.#redraw();
  }

  #redraw() {
    if (this.#result) this.#frame ??= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    this.#frame = null;
    const camera = this.#camera;
    const { scene, selected, shownClasses } = this.#result;
    const density = Math.min(devicePixelRatio, 2);
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * density));
    if (canvas.width !== width || canvas.height !== height) {
      for (const layer of [canvas, outline]) Object.assign(layer, { width, height });
    }
    camera.set(this.#flight ? this.#fly() : {});
    this.#renderer.draw(camera, shownClasses, byId("opacity").valueAsNumber);
    drawOutlines(outline, density, camera, { walls: byId("walls").checked ? scene.walls : [], selected });
    this.#showReadout();
    this.#onView(
      camera.pose === scene.pose ? camera.yaw : scene.pose.toLevel({ yaw: camera.yaw, pitch: 0 }).yaw,
      camera.fieldOfView,
    );
  }

  #fly() {
    const { from, to, duration, start } = this.#flight;
    const done = duration ? Math.min((performance.now() - start) / duration, 1) : 1;
    if (done < 1) this.#redraw();
    else this.#flight = null;
    const eased = done * done * (3 - 2 * done);
    return Object.fromEntries(Object.keys(to).map((key) => [key, from[key] + eased * (to[key] - from[key])]));
  }

  #directionAt(pointer) {
    return pointer === AIM ? this.#camera.target : pointer && this.#camera.toAngles(...pointer);
  }

  #showReadout() {
    const direction = this.#directionAt(this.#pointer);
    const found = direction && probe(this.#result.scene, direction);
    aimMark.hidden = this.#pointer !== AIM;
    readout.hidden = !found;
    if (!direction) return;
    const [x, y] = this.#pointer === AIM ? this.#camera.toCanvas(direction) : this.#pointer;
    aimMark.style.translate = `${x}px ${y}px`;
    if (!found) return;
    const facts = [`${percent(found.confidence)} sure`];
    if (found.distance !== null) facts.push(found.distance ? metres(found.distance) : "no depth");
    readout.replaceChildren(swatch(found.color), element("b", {}, found.name), element("span", {}, facts.join(" · ")));
    const left = Math.max(4, Math.min(x + 14, canvas.clientWidth - readout.offsetWidth - 4));
    readout.style.translate = `${left}px ${y < 60 ? y + 24 : y - 48}px`;
  }
}

function showSelection(object) {
  byId("selection").hidden = !object;
  if (!object) return;
  const parts = [swatch(object.color), element("b", {}, object.name), element("span", {}, objectSize(object))];
  byId("selection")
    .querySelector("output")
    .replaceChildren(...parts);
}
