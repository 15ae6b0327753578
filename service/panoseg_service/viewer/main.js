// Joins the form, the server and the result on show.

import { parseJson } from "./api.js";
import { ask } from "./connection.js";
import { buttons, byId, element, fillList } from "./dom.js";
import { showDownloads } from "./downloads.js";
import { watchDrops } from "./drops.js";
import * as form from "./inputs.js";
import { scrollToSelected, showClasses, showObjects } from "./lists.js";
import { dismiss, notify } from "./notices.js";
import { currentPage, showPage } from "./panel.js";
import { showPlan, showViewOnPlan } from "./plan.js";
import { Result } from "./result.js";
import { showRoom } from "./room.js";
import { Stage } from "./stage.js";
import { isRunning, runTask } from "./tasks.js";
import { list, reword } from "./wording.js";

let stage;
let connected = false;
/** The inputs that were last sent to be labelled. */
let sent = {};
let result;

const downloadsAreOpen = () => byId("downloads").matches(":popover-open");

async function connect(task) {
  stage ??= new Stage(showViewOnPlan);
  if (connected) return;
  form.showModels(await parseJson(await ask("models", task)));
  connected = true;
}

/** Label what the form holds, in place of any labelling of other inputs. */
function label() {
  if (!form.currentInputs().rgb) return;
  const inputs = form.submitInputs();
  if (isRunning("labelling") && form.sameInputs(inputs, sent)) return;
  sent = inputs;
  runTask(
    "labelling",
    async (task) => {
      task.report("Waiting for the server…");
      await connect(task);
      task.signal.throwIfAborted();
      // Before the first connection, the form had no model.
      sent = { model: form.currentInputs().model, ...inputs };
      show(await Result.of(sent, stage.widestPhoto, task));
    },
    (error) => {
      form.markFault(error.field, error.message);
      return reword(error.message, applyRemedy);
    },
  );
}

function applyRemedy(name, value) {
  form.setInputs({ [name]: value });
  label();
  markIfOld();
}

function takeFiles(entries, account) {
  const emptied = form.setInputs(entries);
  const lost = Object.entries(emptied).filter(([name]) => name !== "depth_unit");
  const names = lost.map(([name, value]) => value.name ?? `the ${form.fieldTitle(name).toLowerCase()}`);
  const notes = [account, lost.length && `Removed what went with the last photo: ${list(names)}.`].filter(Boolean);
  const putBack = () => {
    takeFiles(emptied);
    label();
  };
  if (notes.length) notify("files", notes.join(" "), { actions: lost.length ? { "Put back": putBack } : {} });
  else dismiss("files");
  showPage("inputs");
  if (!isRunning("labelling")) {
    // A refusal and its remedies were about the files that have just been replaced.
    dismiss("labelling");
    form.markFault(null);
  }
  if (entries.rgb) label();
  noteChange();
}

function noteChange() {
  if (isRunning("labelling")) label();
  markIfOld();
}

function markIfOld() {
  const inputs = form.currentInputs();
  document.body.classList.toggle("old", Boolean(result) && !form.sameInputs(result.inputs, inputs));
  byId("old").querySelector("span").textContent =
    inputs.rgb === result?.inputs.rgb
      ? "The inputs have changed since this result."
      : `This is the result of ${result?.inputs.rgb.name}, not of ${inputs.rgb?.name}.`;
}

function show(next) {
  result = next;
  const { inputs, reply } = result;
  const sources = [inputs.rgb, inputs.depth, inputs.normals].filter(Boolean).map((file) => file.name);
  byId("caption").textContent = [sources.join(" + "), reply.model, inputs.refine && "refined"]
    .filter(Boolean)
    .join(" · ");
  const mayTakeFocus = !form.isEditing() && !downloadsAreOpen();
  byId("welcome").hidden = true;
  byId("tabs").hidden = byId("sample-again").hidden = false;

  const onChoose = (object) => {
    result.select(result.selected === object ? null : object);
    if (result.selected) stage.turnTo(object);
  };
  stage.show(result);
  showWarnings(reply.warnings);
  showRoom(result, onChoose);
  showPlan(result, { onChoose, onFace: (point) => stage.face(point) });
  showClasses(result);
  showObjects(result, onChoose);
  showDownloads(result);
  result.watch(scrollToSelected);
  markIfOld();

  if (currentPage() !== "inputs") showPage(currentPage());
  else if (!form.isEditing()) showPage(result.hasScale ? "room" : "classes");
  if (mayTakeFocus) byId("picture").focus({ focusVisible: false });
}

function showWarnings(warnings) {
  const rows = warnings.map((warning) => {
    const { text, actions } = reword(warning, applyRemedy);
    return element("div", {}, element("p", {}, text), ...buttons(actions));
  });
  fillList("warnings", rows);
}

function trySample() {
  sent = {};
  runTask("labelling", async (task) => {
    task.report("Fetching the sample…");
    const load = async (name) => new File([await ask(`viewer/${name}`, task)], name);
    const [rgb, depth] = await Promise.all(["sample.jpg", "sample_depth.png"].map(load));
    form.replaceInputs({ rgb, depth });
    takeFiles({ rgb, depth });
  });
}

form.watchInputs({ onFiles: takeFiles, onTyping: markIfOld, onChange: noteChange, onSubmit: label });
watchDrops(takeFiles);
byId("sample").onclick = byId("sample-again").onclick = trySample;
addEventListener("keydown", ({ key }) => key === "Escape" && !downloadsAreOpen() && result?.select(null));
runTask("labelling", connect);
