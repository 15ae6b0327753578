// Work that waits on the server. Tasks run side by side, each with its own progress and its own error.

import { element } from "./dom.js";
import { dismiss, notify } from "./notices.js";

const running = new Map();

export const isRunning = (topic) => running.has(topic);

/**
 * Run `work({ signal, report })` in place of the task on the same topic, if there is one.
 * `report(text, share)` shows its progress, and `explain(error)` gives `{ text, actions }` for its failure.
 */
export async function runTask(topic, work, explain = (error) => ({ text: error.message })) {
  running.get(topic)?.abort();
  const controller = new AbortController();
  const { signal } = controller;
  const finish = () => {
    running.delete(topic);
    dismiss(topic);
  };
  running.set(topic, controller);
  signal.addEventListener("abort", finish);
  dismiss(topic);

  const bar = element("progress", { ariaLabel: "Progress" });
  let notice;
  const report = (text, share) => {
    if (signal.aborted) return;
    notice ??= notify(topic, text, { kind: "progress", actions: { Cancel: () => controller.abort() } });
    notice.querySelector("p").textContent = text;
    notice.append(bar);
    if (share === undefined) bar.removeAttribute("value");
    else bar.value = share;
  };

  try {
    await work({ signal, report });
    if (!signal.aborted) finish();
  } catch (error) {
    if (signal.aborted) return;
    finish();
    const { text, actions } = explain(error);
    notify(topic, text, { kind: "error", actions });
  }
}
