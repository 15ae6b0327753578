// One thing at a time is asked of the server, with its progress or its error shown over the stage.

import { byId } from "./dom.js";

let current;
byId("cancel").onclick = () => current.abort();
byId("dismiss").onclick = () => showError(null);

export function showError(error) {
  byId("error").hidden = !error;
  byId("error-text").textContent = error?.message ?? "";
}

/** Run `work(signal, report)` in place of whatever was running. `report(text, share)` moves the progress bar. */
export async function runTask(work) {
  current?.abort();
  const task = (current = new AbortController());
  const bar = document.querySelector("progress");
  const report = (text, share) => {
    if (task.signal.aborted) return;
    byId("progress").hidden = false;
    byId("progress-text").textContent = text;
    if (share === undefined) bar.removeAttribute("value");
    else bar.value = share;
  };
  showError(null);
  try {
    await work(task.signal, report);
  } catch (error) {
    if (!task.signal.aborted) showError(error);
  } finally {
    if (task === current) byId("progress").hidden = true;
  }
}
