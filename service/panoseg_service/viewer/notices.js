// Messages over the stage. Each has a topic, and replaces only an earlier message on the same topic.

import { buttons, byId, element } from "./dom.js";

const notices = new Map();

/** `kind` is note, error or progress. `actions` are `{ name: action }`. */
export function notify(topic, text, { kind = "note", actions = {} } = {}) {
  const message = element("p", { role: kind === "error" ? "alert" : "status" }, text);
  const notice = element("div", { className: `notice ${kind}` }, message, element("div", {}, ...buttons(actions)));
  if (kind !== "progress") {
    message.after(element("button", { className: "quiet", ariaLabel: "Close", onclick: () => dismiss(topic) }, "×"));
  }
  dismiss(topic);
  notices.set(topic, notice);
  byId("notices").prepend(notice);
  return notice;
}

export function dismiss(topic) {
  notices.get(topic)?.remove();
  notices.delete(topic);
}
