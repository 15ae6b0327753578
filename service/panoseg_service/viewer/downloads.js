// The result on show as files, at full size. The server labels the photo again only for those that the page cannot make.

import { segment } from "./connection.js";
import { byId, element } from "./dom.js";
import { encodePng, fromBase64 } from "./png.js";
import { isRunning, runTask } from "./tasks.js";
import { reword } from "./wording.js";

// Each `lacks` gives the reason why there is no such file, if there is one.
const noRoom = ({ reply, hasScale }) =>
  !reply.room && (hasScale ? "No room was made out" : "Needs the camera's height");
const noClasses = ({ shownClasses }) => !shownClasses.length && "Every class is hidden";
const noDepth = ({ reply }) => !reply.depth && "Needs a depth map";
const noPeople = ({ reply }) => !reply.class_names.includes("person") && `The model ${reply.model} cannot find people`;

const shownNames = ({ shownClasses }) => ({ classes: shownClasses.map(({ name }) => name).join() });
const ofShownClasses = { lacks: noClasses, options: (result) => result.hidden.size && shownNames(result) };

/** `options` gives the request's further fields. `make` gives the file, unless only the server can. */
const FORMATS = [
  {
    format: "plan",
    title: "Floor plan",
    about: "SVG, with dimensions",
    suffix: ".plan.svg",
    lacks: noRoom,
    make: planFile,
  },
  { format: "dxf", title: "DXF", about: "The plan for CAD", suffix: ".dxf", lacks: noRoom },
  { format: "overlay", title: "Overlay", about: "The classes on show", suffix: ".overlay.jpg", ...ofShownClasses },
  {
    format: "mask",
    title: "Mask",
    about: ({ hidden }) => (hidden.size ? "White on the classes on show" : "Hide the classes to leave out"),
    suffix: ".mask.png",
    lacks: noClasses,
    options: shownNames,
    make: maskFile,
  },
  {
    format: "blur",
    title: "People blurred",
    about: ({ reply }) =>
      reply.classes.some(({ name }) => name === "person") ? "The photo, as a JPEG" : "Nobody was found to blur",
    suffix: ".blur.jpg",
    lacks: noPeople,
  },
  { format: "png", title: "Labels", about: "A PNG of class ids", suffix: ".labels.png", make: labelsFile },
  { format: "json", title: "JSON", about: "The whole result", suffix: ".json", make: replyFile },
  { format: "ply", title: "PLY", about: "A labelled point cloud", suffix: ".ply", lacks: noDepth },
  { format: "coco", title: "COCO", about: "The objects on show", suffix: ".coco.json", ...ofShownClasses },
  { format: "cvat", title: "CVAT", about: "The objects on show", suffix: ".cvat.xml", ...ofShownClasses },
  {
    format: "label-studio",
    title: "Label Studio",
    about: "The objects on show",
    suffix: ".label-studio.json",
    ...ofShownClasses,
  },
];

let results = 0;

export function showDownloads(result) {
  const serial = ++results;
  const fetched = new Map();
  const rows = FORMATS.map((kind) => {
    const about = element("small", {});
    const row = element("button", { value: kind.format }, element("b", {}, kind.title), about);
    row.onclick = () => download(result, kind, { serial, fetched });
    result.watch(() => {
      const reason = kind.lacks?.(result);
      row.disabled = Boolean(reason);
      about.textContent = reason || (typeof kind.about === "string" ? kind.about : kind.about(result));
    });
    return row;
  });
  byId("formats").replaceChildren(...rows);
  byId("downloads-photo").textContent = result.inputs.rgb.name;
  byId("download").hidden = false;
}

function download(result, { format, suffix, options, make }, { serial, fetched }) {
  const name = result.inputs.rgb.name.replace(/\.\w+$/, "") + suffix;
  const fields = { format, ...options?.(result) };
  const topic = JSON.stringify([serial, fields]);
  const fromServer = async (task) => {
    if (!fetched.has(topic))
      fetched.set(topic, await segment({ ...result.inputs, ...fields }, task, `Preparing ${name}…`));
    return fetched.get(topic);
  };
  if (isRunning(topic)) return;
  runTask(
    topic,
    async (task) => save((await make?.(result)) || (await fromServer(task)), name),
    (error) => ({ text: `${name} was not saved. ${reword(error.message).text}` }),
  );
}

function save(file, name) {
  const href = URL.createObjectURL(file);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function planFile({ reply }) {
  return new Blob([reply.plan_svg], { type: "image/svg+xml" });
}

function labelsFile({ reply, isFullSize }) {
  return isFullSize && new Blob([fromBase64(reply.labels_png)], { type: "image/png" });
}

function replyFile({ reply, isFullSize }) {
  const withoutPreview = { ...reply, photo_jpg: null, distance_png: null, plan_svg: null };
  return isFullSize && new Blob([JSON.stringify(withoutPreview)], { type: "application/json" });
}

function maskFile({ scene: { labels }, shownClasses, isFullSize }) {
  const levels = new Uint8Array(256);
  for (const { id } of shownClasses) levels[id] = 255;
  // The server signs its masks so too, and the trainer then does not take one for labels.
  return isFullSize && encodePng({ ...labels, values: labels.values.map((id) => levels[id]) }, "panoseg mask");
}
