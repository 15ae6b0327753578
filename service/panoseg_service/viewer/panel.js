// The side panel's tabs.

import { byId } from "./dom.js";

const tabs = [...byId("tabs").children];
const pageOf = (tab) => tab.getAttribute("aria-controls");
const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

export const currentPage = () => pageOf(tabs.find((tab) => tab.ariaSelected === "true"));

/** Show a page from its top. */
export function showPage(name) {
  for (const tab of tabs) {
    const chosen = pageOf(tab) === name;
    Object.assign(tab, { ariaSelected: String(chosen), tabIndex: chosen ? 0 : -1 });
    byId(pageOf(tab)).hidden = !chosen;
  }
  byId("remarks").hidden = name === "inputs";
  byId("pages").scrollTop = 0;
}

tabs.forEach((tab, index) => {
  tab.onclick = () => showPage(pageOf(tab));
  tab.onkeydown = ({ key }) => {
    if (!(key in STEPS)) return;
    const next = tabs.at((index + STEPS[key]) % tabs.length);
    next.focus();
    next.click();
  };
});
showPage("inputs");
