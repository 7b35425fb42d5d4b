// What an edit changed in one file.

import { el, oneLine, visible } from "./dom.js";

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const MAX_LINES = 1000;

/** @param {{path: string, change: string, renamed_from?: string, diff: string}} file */
export function diffPanel({ path, change, renamed_from, diff }) {
  const lines = diff.replace(/\r?\n$/, "").split(/\r?\n/);
  const body = lines.slice(Math.max(0, lines.findIndex((line) => HUNK.test(line))));
  let [oldNumber, newNumber] = [0, 0];
  const row = (kind, text, before = "", after = "") => {
    const numbers = el("span.numbers", { ariaHidden: "true" }, `${before}`.padStart(4) + `${after}`.padStart(5));
    return el(`div.${kind}`, {}, numbers, el("span", {}, visible(text)));
  };
  const rows = body.slice(0, MAX_LINES).map((line) => {
    const hunk = HUNK.exec(line);
    if (hunk) [oldNumber, newNumber] = hunk.slice(1).map(Number);
    if (!oldNumber && !newNumber) return row("hunk", line);
    if (line[0] === "+") return row("added", line, "", newNumber++);
    if (line[0] === "-") return row("removed", line, oldNumber++);
    return line[0] === " " ? row("same", line, oldNumber++, newNumber++) : row("hunk", line);
  });
  if (body.length > MAX_LINES) rows.push(row("hunk", `${body.length - MAX_LINES} more lines are not shown`));
  const title = el("h3", {}, oneLine(renamed_from ? `${renamed_from} → ${path}` : path));
  return el(
    "section.panel",
    {},
    el("header", {}, title, el("span.note", {}, diff || change !== "modified" ? change : "unchanged")),
    diff && el("div.diff", {}, ...rows),
  );
}
