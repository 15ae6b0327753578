// Files that are dropped on the page: which is the photo, the depth map and the normals, and which are left over.

import { fieldTitle, fileFieldAt } from "./inputs.js";
import { notify } from "./notices.js";
import { isGrey16 } from "./png.js";
import { byName, list } from "./wording.js";

/** Calls `onFiles(entries, account)`. The account says where each file went, unless that is plain to see. */
export function watchDrops(onFiles) {
  const highlight = (on) => document.body.classList.toggle("dragging", on);
  document.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    highlight(true);
  };
  document.ondragleave = () => highlight(false);
  document.ondrop = async (event) => {
    highlight(false);
    const files = [...event.dataTransfer.files].sort(byName);
    if (!files.length) return;
    event.preventDefault();
    const field = files.length === 1 && fileFieldAt(event.target);
    if (field) return onFiles({ [field]: files[0] });
    const entries = await assign(files).catch(() => null);
    if (entries) onFiles(entries, account(files, entries));
    else notify("files", "That could not be read. If it is a folder, drop the files in it.", { kind: "error" });
  };
}

async function assign(files) {
  const roles = await Promise.all(files.map((file) => roleOf(file, files.length === 1)));
  const all = (role) => files.filter((_, index) => roles[index] === role);
  const [rgb, ...others] = all("rgb");
  // Among several photos, a map goes with the one whose name is most like its own.
  const belongs = (map) => others.every((other) => likeness(map, other) < likeness(map, rgb));
  const entries = { rgb, depth: all("depth").find(belongs), normals: all("normals").find(belongs) };
  return Object.fromEntries(Object.entries(entries).filter(([, file]) => file));
}

function account(files, entries) {
  if (files.length === 1 && entries.rgb) return "";
  const used = Object.entries(entries).map(([name, file]) => `${file.name} as the ${fieldTitle(name).toLowerCase()}`);
  const left = files.filter((file) => !Object.values(entries).includes(file)).map((file) => file.name);
  if (left.length > 4) left.splice(3, Infinity, `${left.length - 3} more`);
  const advice = "The page takes one panorama at a time; the command “panoseg segment” labels a whole folder.";
  return `Using ${list(used)}.${left.length ? ` Not used: ${list(left)}. ${advice}` : ""}`;
}

/** The content decides where a browser can read it, since "normal_bedroom.png" may well be a photo. */
async function roleOf(file, alone) {
  const named = (pattern) => pattern.test(file.name);
  if (isGrey16(new Uint8Array(await file.slice(0, 26).arrayBuffer()))) return "depth";
  if (named(/\.(jpe?g|hei[cf])$/i)) return "rgb";
  if (named(/normal|[_.-]n\.\w+$/i) && (await mayHoldNormals(file))) return "normals";
  if (named(/\.(exr|pfm|npy)$/i)) return "depth";
  // Any other PNG holds no distances. Beside a photo it is still meant to, and the server will say what is wrong.
  return named(/depth|[_.-]d\.\w+$/i) && !(alone && named(/\.png$/i)) ? "depth" : "rgb";
}

async function mayHoldNormals(file) {
  const [resizeWidth, resizeHeight] = [32, 16];
  const options = { resizeWidth, resizeHeight, resizeQuality: "pixelated", colorSpaceConversion: "none" };
  const picture = await createImageBitmap(file, options).catch(() => null);
  if (!picture) return true;
  const context = new OffscreenCanvas(resizeWidth, resizeHeight).getContext("2d");
  context.drawImage(picture, 0, 0);
  const { data } = context.getImageData(0, 0, resizeWidth, resizeHeight);
  const pixels = Array.from({ length: data.length / 4 }, (_, i) => [...data.subarray(4 * i, 4 * i + 3)]);
  // Black and mid grey stand for a missing normal.
  const lengths = pixels.filter((rgb) => rgb.some(Boolean)).map((rgb) => Math.hypot(...rgb.map((v) => v / 127.5 - 1)));
  const known = lengths.filter((length) => length > 0.02);
  return known.filter((length) => Math.abs(length - 1) < 0.1).length > 0.8 * known.length;
}

/** How many characters two files' names have in common, at their start and at their end. */
function likeness(...files) {
  const [a, b] = files.map(({ name }) => [...name.replace(/\.\w+$/, "")]);
  const shared = (x, y) => [...x, null].findIndex((character, index) => character !== y[index]);
  return shared(a, b) + shared(a.toReversed(), b.toReversed());
}
