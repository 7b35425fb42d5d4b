// What changed in one file. A change that its lines do not show is put into words.

import { el, oneLine, visible } from "./dom.js";

const HUNK = /^@@ -(\d+),(\d+) \+(\d+),(\d+) @@/;
const MAX_LINES = 1000;

/** @typedef {{kind: "added" | "removed" | "same" | "hunk", text: string, before?: number, after?: number}} Line */
/** @typedef {{path: string, change: string, renamed_from?: string, effect?: string, caveat?: string}} File */

/** @param {string} diff */
function parse(diff) {
  /** @type {Line[]} */
  const lines = [];
  const modes = [];
  let [before, removedLeft, after, addedLeft] = [0, 0, 0, 0];
  for (const text of diff.split("\n")) {
    const [hunk, isInHunk] = [HUNK.exec(text), removedLeft + addedLeft > 0];
    if (hunk) [before, removedLeft, after, addedLeft] = hunk.slice(1).map(Number);
    if (isInHunk && /^[-+ ]/.test(text)) {
      const [isOld, isNew] = [text[0] !== "+", text[0] !== "-"];
      const kind = isOld && isNew ? "same" : isOld ? "removed" : "added";
      lines.push({ kind, text, before: isOld ? before++ : undefined, after: isNew ? after++ : undefined });
      [removedLeft, addedLeft] = [removedLeft - isOld, addedLeft - isNew];
    } else if (/^(old|new) mode /.test(text)) modes.push(text.slice(-3));
    else if (/^(@@|\\|\[)/.test(text)) lines.push({ kind: "hunk", text });
  }
  return { lines, modes };
}

/**
 * @param {Line[]} lines
 * @returns {string | undefined} What differs, if the old lines and the new ones look alike.
 */
function unseenChange(lines) {
  const side = (other) =>
    lines
      .filter(({ kind }) => kind !== other && kind !== "hunk")
      .map(({ text }) => `${text.slice(1)}\n`)
      .join("");
  const [old, now] = [side("added"), side("removed")];
  const sameWithout = (pattern) => old.replace(pattern, "") === now.replace(pattern, "");
  if (!old || !now) return undefined;
  if (old === now) {
    const isAtEnd = lines.some(({ text }) => text.startsWith("\\"));
    return isAtEnd
      ? "Only the newline at the end changed."
      : "The text is the same: only its encoding, or a masked secret, changed.";
  }
  const hasMoreReturns = now.split("\r\n").length > old.split("\r\n").length;
  if (sameWithout(/\r(?=\n)/g))
    return `Only the line endings changed, from ${hasMoreReturns ? "LF to CRLF" : "CRLF to LF"}.`;
  if (sameWithout(/^\uFEFF/)) return "Only the byte order mark changed.";
  return sameWithout(/\s/g) ? "Only white space changed." : undefined;
}

/** @param {File} file One whose diff has no lines. */
function emptyChange({ path, change }) {
  if (change === "renamed") return "Only its name changed.";
  if (change === "modified") return "The text is the same as before.";
  return path.endsWith("/") ? "An empty directory." : "An empty file.";
}

/**
 * @param {Line} line
 * @param {boolean} marksReturns
 */
function row({ kind, text, before = "", after = "" }, marksReturns) {
  const numbers = el("span.numbers", { ariaHidden: "true" }, `${before}`.padStart(4) + `${after}`.padStart(5));
  const whole = text.replace(/\r$/, "");
  const start = kind === "same" ? whole : whole.trimEnd();
  const trailing = start !== whole && el("span.trailing", {}, visible(whole.slice(start.length)));
  const ending = marksReturns && whole !== text && el("span.ending", {}, "CRLF");
  return el(`div.${kind}`, {}, numbers, el("span", {}, visible(start), trailing, ending));
}

/**
 * @param {File} file
 * @param {string} diff
 */
function diffBody(file, diff) {
  const { lines, modes } = parse(diff);
  const mode = modes.length > 0 && `Its mode changed from ${modes[0]} to ${modes.at(-1)}.`;
  const summary = [mode, lines.length ? unseenChange(lines) : !mode && emptyChange(file)].filter(Boolean).join(" ");
  const endings = new Set(lines.filter(({ kind }) => kind !== "hunk").map(({ text }) => text.endsWith("\r")));
  const rows = lines.slice(0, MAX_LINES).map((line) => row(line, endings.size > 1));
  if (lines.length > MAX_LINES)
    rows.push(row({ kind: "hunk", text: `${lines.length - MAX_LINES} more lines are not shown` }, false));
  return [summary && el("p.remark", {}, summary), rows.length > 0 && el("div.diff", {}, ...rows)].filter(Boolean);
}

/**
 * @param {File} file
 * @param {() => Promise<string>} load Gives its diff. It is called once the panel is open.
 * @param {boolean} open
 */
export function diffPanel(file, load, open) {
  const { path, change, renamed_from, effect, caveat } = file;
  const title = el("h3", {}, oneLine(renamed_from ? `${renamed_from} → ${path}` : path));
  const kind = el(`span.kind.${effect ? "idle" : change}`, {}, effect ?? change);
  const body = el("div");
  const panel = el(
    "details.panel",
    { open },
    el("summary", {}, title, kind, caveat && el("span.note", {}, oneLine(caveat))),
    body,
  );
  const fail = (error) => [el("p.remark", {}, visible(error.message))];
  let isLoaded = false;
  panel.addEventListener("toggle", async () => {
    if (!panel.open || isLoaded) return;
    const loaded = load().then((diff) => diffBody(file, diff));
    isLoaded = await loaded.then(Boolean, () => false);
    body.replaceChildren(...(await loaded.catch(fail)));
  });
  return panel;
}
