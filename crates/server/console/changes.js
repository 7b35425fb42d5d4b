// The files that one action changed, or several, each with its diff.

import { call, Refusal } from "./api.js";
import { diffPanel } from "./diff.js";
import { el, setText, sync } from "./dom.js";
import { count } from "./format.js";

/**
 * @typedef {{id?: string, since?: string, include_shared?: boolean}} Selection With no `id` or `since`, it is all
 * of the session. With `include_shared`, it is what such an undo would take back.
 */

const MAX_FILES = 200;
/** A diff is fetched when its file is opened, and this many are open from the start. */
const MAX_OPEN = 6;
export const DIFF_BYTES = 512_000;

/** @type {(sessionId: string, request: Selection & Record<string, unknown>, signal?: AbortSignal) => Promise<any>} */
export const listChanges = (sessionId, request, signal) =>
  call(`console/sessions/${encodeURIComponent(sessionId)}/changes`, request, signal);

/**
 * @param {string} sessionId
 * @param {Selection} selection
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<string>}
 */
export async function fetchDiff(sessionId, selection, path, signal) {
  const list = await listChanges(
    sessionId,
    { ...selection, paths: [path], diff: true, max_output_bytes: DIFF_BYTES },
    signal,
  );
  return list.files.find((file) => file.path === path)?.diff ?? "";
}

/**
 * What a list of changes says besides its first `MAX_FILES` files.
 * @param {{files: any[], files_total: number, not_undoable?: any[], message?: string}} list
 */
export function remarks({ files, files_total, not_undoable = [], message }) {
  const unlisted = files_total - Math.min(files.length, MAX_FILES);
  return [
    unlisted > 0 && `And ${count(unlisted, "more file")}. All are listed by: runward changes`,
    ...not_undoable.map(({ path, reason }) => `Undo does not cover ${path}: ${reason}.`),
    files.length === files_total && message,
  ]
    .filter(Boolean)
    .join("\n");
}

/** @param {{files: any[]}} list */
export const shownFiles = ({ files }) => files.slice(0, MAX_FILES);

/**
 * @param {string} sessionId
 * @param {Selection} selection
 * @param {AbortSignal} signal
 */
export function changesView(sessionId, selection, signal) {
  const [files, note] = [el("div.files"), el("p.message", { hidden: true })];
  const doubt = el(
    "p.note",
    { hidden: true },
    "Something else ran at the same time, and may have made some of these changes.",
  );
  /** @type {Map<string, boolean>} Which diffs are open, so that one stays so when its file changes again. */
  const isOpen = new Map();
  const build = (file) => {
    if (!isOpen.has(file.path)) isOpen.set(file.path, isOpen.size < MAX_OPEN);
    const load = () => fetchDiff(sessionId, selection, file.path, signal);
    const panel = diffPanel(
      { ...file, caveat: file.reason && `Undo would leave it: ${file.reason}.` },
      load,
      isOpen.get(file.path),
    );
    panel.addEventListener("toggle", () => isOpen.set(file.path, panel.open));
    return panel;
  };
  const show = (list) => {
    sync(files, shownFiles(list), (file) => file.path, build);
    doubt.hidden = !list.files.some((file) => file.shared);
    setText(note, remarks(list) || (list.files.length ? "" : "No file was changed."));
  };
  const refresh = () =>
    listChanges(sessionId, selection, signal).then(
      show,
      (error) => error instanceof Refusal && setText(note, error.message),
    );
  return { element: el("div.changes", {}, files, note, doubt), refresh };
}
