// The form: its files, however they arrive, and the request that it stands for.

import { byId } from "./dom.js";

const form = byId("request");
const FILES = ["rgb", "depth", "normals"];
const files = new Map();

/** Calls `onPhoto` when the user has chosen or dropped a new photo. */
export function watchInputs(onPhoto) {
  const take = (entries) => {
    setFiles(entries);
    if (entries.rgb) onPhoto();
  };
  for (const name of FILES) {
    const input = form.elements[name];
    input.onchange = () => {
      if (input.files.length) take({ [name]: input.files[0] });
      // Or choosing the same file again would go unnoticed.
      input.value = "";
    };
    row(name)
      .querySelector("button")
      ?.addEventListener("click", () => {
        setFiles({ [name]: null });
        input.focus();
      });
  }
  byId("choose").onclick = () => form.elements.rgb.click();

  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.add("dragging");
  };
  document.ondragleave = () => document.body.classList.remove("dragging");
  document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.remove("dragging");
    const dropped = [...event.dataTransfer.files];
    const target = dropped.length === 1 && event.target.closest(".file")?.querySelector("input").name;
    take(Object.fromEntries(dropped.map((file) => [target || roleOf(file), file])));
  };
}

/** A photo that replaces another drops the old one's depth and normals, which show a different room. */
export function setFiles(entries) {
  if (entries.rgb && files.get("rgb")) {
    files.clear();
    form.elements.depth_unit.value = "";
  }
  for (const [name, file] of Object.entries(entries)) files.set(name, file);
  for (const name of FILES) {
    row(name).querySelector("span").textContent = files.get(name)?.name ?? "";
    row(name).querySelector("button")?.toggleAttribute("hidden", !files.get(name));
  }
  byId("unit").hidden = !files.get("depth");
  byId("segment").disabled = !files.get("rgb");
  byId("inputs").open = true;
}

export function showModels({ models, default: first, refine }) {
  const options = models.map(
    ({ name, licence }) => new Option(licence ? `${name} (${licence})` : name, name, name === first, name === first),
  );
  form.elements.model.replaceChildren(...options);
  form.elements.refine.disabled = !refine;
  if (!refine) byId("refine-note").textContent = "Switched off on this server";
}

/** The fields that are filled in, by name. */
export function currentInputs() {
  const fields = {
    ...Object.fromEntries(new FormData(form)),
    ...Object.fromEntries(FILES.map((name) => [name, files.get(name)])),
  };
  if (!fields.depth) delete fields.depth_unit;
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value));
}

function row(name) {
  return form.elements[name].closest(".file");
}

function roleOf({ name }) {
  // A JPEG or HEIC holds no depth, even if it is called "depth of field.jpg".
  if (/\.(jpe?g|hei[cf])$/i.test(name)) return "rgb";
  return /normal/i.test(name) ? "normals" : /depth|\.(exr|pfm|npy)$/i.test(name) ? "depth" : "rgb";
}
