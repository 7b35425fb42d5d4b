// Several views of one job, of which the address names the one in front.

import { el, setText } from "./dom.js";
import { go, place } from "./place.js";

/** @param {Record<string, HTMLElement>} views By name. */
export function tabs(views) {
  const bar = el("div.tabs", { role: "group", ariaLabel: "Show" });
  let [labels, usual] = [{}, ""];
  const draw = () => {
    const chosen = labels[place.tab] ? place.tab : usual;
    for (const button of bar.children) {
      setText(button, labels[button.value] || "");
      button.ariaPressed = String(button.value === chosen);
      views[button.value].hidden = button.value !== chosen;
    }
    bar.hidden = Object.values(labels).filter(Boolean).length < 2;
  };
  for (const tab of Object.keys(views)) {
    const onclick = () => {
      go({ tab }, "replaceState");
      draw();
    };
    bar.append(el("button.quiet", { value: tab, onclick }));
  }
  draw();
  return {
    bar,
    /**
     * @param {Record<string, string | false>} offered The label of each view that has something to show.
     * @param {string} first The view to show until the reader chooses one.
     */
    offer(offered, first) {
      [labels, usual] = [offered, first];
      draw();
    },
  };
}
