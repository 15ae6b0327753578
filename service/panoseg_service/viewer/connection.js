// Requests that wait out what passes: a missing API key, models that are loading, and a full queue.

import { healthStatus, request } from "./api.js";
import { byId } from "./dom.js";
import { dismiss, notify } from "./notices.js";

const signIn = byId("sign-in");
let key = "";

signIn.onsubmit = (event) => {
  event.preventDefault();
  key = byId("key").value.trim();
  signIn.hidden = true;
  dismiss("key");
};

/** Like `request`, as part of a task. */
export async function ask(path, task, options = {}) {
  for (;;) {
    const offered = key;
    try {
      return await request(path, { ...options, key, signal: task.signal });
    } catch (error) {
      if (error.status === 401) {
        task.report("Waiting for the API key…");
        if (offered === key) await askForKey();
        continue;
      }
      // The models may have loaded since they were asked for. An upload has other reasons to get a 503.
      const loading = options.form ? ["loading"] : ["loading", "ready"];
      if (error.status === 429) task.report("The server is busy. Waiting for a turn…");
      else if (error.status === 503 && loading.includes(await healthStatus(task.signal)))
        task.report("The server is loading its models…");
      else throw error;
      await new Promise((resolve) => setTimeout(resolve, 1000 * (error.retrySeconds || 1)));
    }
  }
}

/** `POST /segment`. The task shows the upload's progress, and then `doing`. */
export function segment(fields, task, doing) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.set(name, value);
  task.report(doing);
  const onUpload = (share) => task.report(doing, share < 1 ? share : undefined);
  return ask("segment", task, { form, onUpload });
}

function askForKey() {
  if (key) {
    const odd = key.match(/[^ -~]/u);
    const hint = odd ? ` It holds the character ${odd[0]}, which may have come in when it was copied.` : "";
    notify("key", `The server does not accept this API key.${hint}`, { kind: "error" });
  }
  signIn.hidden = false;
  byId("key").select();
  byId("key").focus();
  return new Promise((resolve) => signIn.addEventListener("submit", resolve, { once: true }));
}
