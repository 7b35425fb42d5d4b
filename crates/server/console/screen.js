// A job's terminal, with its colours and its cursor. The cursor is kept in sight.

import { painter } from "./ansi.js";
import { call } from "./api.js";
import { el } from "./dom.js";

/**
 * @param {string} jobId
 * @param {AbortSignal} signal
 */
export function screenView(jobId, signal) {
  const [text, cursor] = [el("span"), el("span.cursor", { hidden: true })];
  const screen = el("pre.output.screen", { tabIndex: 0, role: "group", ariaLabel: "Terminal screen" }, text, cursor);
  let shown = "";
  const keepInSight = () => {
    if (cursor.hidden) return screen.scrollTo(0, screen.scrollHeight);
    const margin = 2 * cursor.offsetHeight;
    screen.scrollTo(cursor.offsetLeft + margin - screen.clientWidth, cursor.offsetTop + margin - screen.clientHeight);
  };
  new ResizeObserver(keepInSight).observe(screen);
  return {
    element: el("section.panel.terminal", {}, screen),
    /** @param {boolean} isOver */
    async refresh(isOver) {
      const now = await call(`console/jobs/${encodeURIComponent(jobId)}/screen`, undefined, signal);
      if (shown === (shown = JSON.stringify([now, isOver]))) return;
      const [row, column] = now.cursor ?? [0, 0];
      cursor.hidden = isOver || !now.cursor;
      // The text ends at its last row that is not empty, and the cursor may be below that.
      const emptyRows = cursor.hidden ? 0 : Math.max(0, row + 1 - now.text.split("\n").length);
      painter(text)(now.text + "\n ".repeat(emptyRows));
      cursor.style.setProperty("--row", row);
      cursor.style.setProperty("--column", column);
      keepInSight();
    },
  };
}
