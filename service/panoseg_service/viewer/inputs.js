// The form, and the inputs that it stands for: a plain object of the request's fields that are filled in.

import { byId } from "./dom.js";
import { showPage } from "./panel.js";

const form = byId("request");
const FILES = ["rgb", "depth", "normals"];
/** What describes one photo or one depth map, and would be wrong for the next. */
const BELONGS_TO = {
  rgb: ["depth", "normals", "depth_unit", "pitch_range", "yaw_range", "pose"],
  depth: ["depth_unit"],
};
const PREFERRED_MODEL = "indoor-fine";

const files = {};
/** The fields that have been submitted, and not changed since. */
let used = new Set();
let editing = false;

const control = (name) => form.querySelector(`[name="${CSS.escape(name)}"]`);
const row = (name) => control(name)?.closest(".file, label:not(.file *)");
const valueOf = (name) => (FILES.includes(name) ? files[name] : control(name).value.trim());

/** What the form calls one of the request's fields, if it has it. */
export const fieldTitle = (name) => row(name)?.querySelector("b").textContent;

/** The field that an element is part of, if that takes a file. */
export const fileFieldAt = (node) => node.closest?.(".file")?.querySelector("input").name;

/** Whether the user has gone back to the form since it was last submitted. */
export const isEditing = () => editing;

export const sameInputs = (a, b) => Object.keys({ ...a, ...b }).every((name) => a[name] === b[name]);

export function watchInputs({ onFiles, onTyping, onChange, onSubmit }) {
  for (const name of FILES) {
    row(name)
      .querySelector("button")
      ?.addEventListener("click", () => {
        onFiles({ [name]: null });
        control(name).focus();
      });
  }
  form.onchange = ({ target }) => {
    if (target.type !== "file") return onChange();
    if (target.files.length) onFiles({ [target.name]: target.files[0] });
    // Or choosing the same file again would go unnoticed.
    target.value = "";
  };
  form.oninput = ({ target }) => {
    used.delete(target.name);
    editing = true;
    onTyping();
  };
  form.onpointerdown = () => (editing = true);
  form.addEventListener("focusin", ({ target }) => (editing ||= target.matches("[type=text], select")));
  form.onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  byId("choose").onclick = () => control("rgb").click();
  byId("ask-height").onclick = () => reveal("camera_height").focus();
}

export function currentInputs() {
  const fields = [...new FormData(form).keys()].map((name) => [name, valueOf(name)]);
  return Object.fromEntries(fields.filter(([, value]) => value));
}

/** The current inputs, which from now on count as used with their photo. */
export function submitInputs() {
  editing = false;
  markFault(null);
  const inputs = currentInputs();
  used = new Set(Object.keys(inputs));
  return inputs;
}

/**
 * Fill in fields. A new photo or depth map empties those that were used with the last one, and keeps those that
 * were filled in since. Returns what was emptied, by name.
 */
export function setInputs(entries) {
  const emptied = {};
  for (const name of Object.keys(entries).flatMap((owner) => BELONGS_TO[owner] ?? [])) {
    if (!(name in entries) && used.has(name)) emptied[name] = valueOf(name);
  }
  for (const name of Object.keys(emptied)) setValue(name, null);
  for (const [name, value] of Object.entries(entries)) setValue(name, value);
  if (!files.depth) setValue("depth_unit", null);

  row("depth_unit").hidden = !files.depth;
  byId("segment").disabled = !files.rgb;
  return emptied;
}

/** Nothing that was meant for another photo goes with these files. */
export function replaceInputs(entries) {
  setInputs({ ...Object.fromEntries(BELONGS_TO.rgb.map((name) => [name, null])), ...entries });
}

export function showModels({ models, default: first, refine }) {
  control("model").replaceChildren(
    ...models.map(({ name, licence }) => new Option(licence ? `${name} (${licence})` : name, name)),
  );
  // A default of the operator's own is a choice, and stands.
  const upgrade = first === "indoor" && models.some(({ name }) => name === PREFERRED_MODEL);
  control("model").value = upgrade ? PREFERRED_MODEL : first;
  control("refine").disabled = !refine;
  if (!refine) byId("refine-note").textContent = "Switched off on this server";
}

/** Mark the field that a refusal names, or none, and bring it into sight with the others that it mentions. */
export function markFault(name, message = "") {
  for (const field of form.querySelectorAll("[name]")) {
    field.ariaInvalid = field.name === name ? "true" : null;
    if (field.name.includes("_") && message.includes(field.name)) reveal(field.name);
  }
  if (name && control(name)) reveal(name);
}

function reveal(name) {
  showPage("inputs");
  unfold(name);
  row(name).scrollIntoView({ block: "nearest" });
  return control(name);
}

function unfold(name) {
  control(name).closest("details")?.setAttribute("open", "");
}

function setValue(name, value) {
  used.delete(name);
  if (value) unfold(name);
  if (!FILES.includes(name)) return (control(name).value = value ?? "");
  files[name] = value;
  row(name).querySelector("span").textContent = value?.name ?? "";
  row(name).querySelector("button")?.toggleAttribute("hidden", !value);
}
