// The result on show: the inputs that it came from, its scene, and what the user has hidden and selected in it.

import { parseJson } from "./api.js";
import { segment } from "./connection.js";
import { loadScene } from "./scene.js";

/** Sends `change` whenever `hidden` or `selected` has changed. */
export class Result extends EventTarget {
  /** The names of the classes that are hidden. */
  hidden = new Set();
  selected = null;

  static async of(inputs, maxWidth, task) {
    const doing = `${inputs.refine ? "Labelling and refining" : "Labelling"} ${inputs.rgb.name}…`;
    const reply = await parseJson(await segment({ ...inputs, preview: true, max_width: maxWidth }, task, doing));
    const scene = await loadScene(reply);
    task.signal.throwIfAborted();
    return Object.assign(new Result(), { inputs, scene, reply, isFullSize: reply.width < maxWidth });
  }

  get hasScale() {
    return Boolean(this.inputs.depth || this.inputs.camera_height);
  }

  get shownClasses() {
    return this.reply.classes.filter(({ name }) => !this.hidden.has(name));
  }

  /** Calls `listener` now, and after every change. */
  watch(listener) {
    this.addEventListener("change", listener);
    listener();
  }

  showClasses(names, shown) {
    for (const name of names) this.hidden[shown ? "delete" : "add"](name);
    this.select(!shown && names.includes(this.selected?.label) ? null : this.selected);
  }

  select(object) {
    this.selected = object ?? null;
    this.dispatchEvent(new Event("change"));
  }
}
