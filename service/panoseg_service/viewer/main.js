// Joins the inputs, the server, the stage and the results.

import { request, requestJson } from "./api.js";
import { byId, element } from "./dom.js";
import { currentInputs, setFiles, showModels, watchInputs } from "./inputs.js";
import { markSelected, showResults } from "./results.js";
import { loadScene } from "./scene.js";
import { Stage } from "./stage.js";
import { runTask } from "./tasks.js";

let stage;
let connected = false;
/** The inputs behind the result on show. Downloads use them, whatever the form has been changed to since. */
let shown;

const key = () => byId("key").value.trim();

function run(work) {
  return runTask(async (signal, report) => {
    try {
      stage ??= new Stage(select);
      await connect(signal, report);
      await work?.(signal, report);
    } catch (error) {
      if (error.status !== 401) throw error;
      connected = byId("sign-in").hidden = false;
      byId("key").focus();
      if (key() || work)
        throw new Error(key() ? "The server does not accept this API key." : "Enter the API key first.");
    }
  });
}

async function connect(signal, report) {
  while (!connected) {
    try {
      showModels(await requestJson("models", { key: key(), signal }));
      connected = byId("sign-in").hidden = true;
    } catch (error) {
      if (error.status !== 503) throw error;
      report("The server is loading its models…");
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

function post(fields, doing, signal, report) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.set(name, value);
  const onUpload = (share) => (share < 1 ? report("Uploading…", share) : report(doing));
  onUpload(0);
  return request("segment", { key: key(), form, signal, onUpload });
}

async function segment(signal, report) {
  const inputs = currentInputs();
  const doing = inputs.refine ? "Labelling and refining…" : "Labelling…";
  const body = await post({ ...inputs, preview: true, max_width: stage.widestPhoto }, doing, signal, report);
  const scene = await loadScene(JSON.parse(await body.text()));
  signal.throwIfAborted();

  shown = inputs;
  byId("caption").textContent = `${inputs.rgb.name} · ${scene.reply.model}${inputs.refine ? " · refined" : ""}`;
  byId("welcome").hidden = true;
  byId("inputs").open = false;
  stage.show(scene);
  showResults(scene, {
    onToggle: (id, visible) => stage.showClass(id, visible),
    onChoose: (instance) => {
      select(instance);
      stage.turnTo(instance);
    },
  });
  byId("picture").focus({ focusVisible: false });
}

function select(instance) {
  stage.select(instance);
  markSelected(instance);
}

async function trySample(signal, report) {
  const load = async (name) => new File([await request(`viewer/${name}`, { signal })], name);
  setFiles({ rgb: await load("sample.jpg"), depth: await load("sample_depth.png"), normals: null });
  await segment(signal, report);
}

async function download(button, signal, report) {
  const file = await post(
    { ...shown, format: button.value },
    `Preparing the ${button.textContent} file…`,
    signal,
    report,
  );
  const href = URL.createObjectURL(file);
  element("a", { href, download: shown.rgb.name.replace(/\.\w+$/, "") + button.dataset.suffix }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

watchInputs(() => run(segment));
byId("sample").onclick = () => run(trySample);
for (const form of document.forms) {
  form.onsubmit = (event) => {
    event.preventDefault();
    run(currentInputs().rgb && segment);
  };
}
for (const button of byId("downloads").querySelectorAll("button")) {
  button.onclick = () => run((signal, report) => download(button, signal, report));
}
run();
