// What came of an action that is not a job.

import { changesView, fetchDiff } from "./changes.js";
import { diffPanel } from "./diff.js";
import { bounded, el, message } from "./dom.js";
import { tracksChanges } from "./sessions.js";

const MAX_DIFFS = 30;
const SCOPES = { once: "once", session: "for the session", project: "for the project", always: "for every session" };
const WRITES_WITHOUT_DIFFS = ["put_file", "delete_file", "put_directory", "undo"];

/**
 * @param {string} title
 * @param {string} text
 */
const textPanel = (title, text) =>
  el("section.panel", {}, el("header", {}, el("h3", {}, title)), el("pre.output", { tabIndex: 0 }, bounded(text)));

/**
 * @param {import("./entries.js").Entry} entry
 * @param {{path: string, change: string, diff: string}[]} files
 * @param {AbortSignal} signal
 */
function editPanels({ id, session_id }, files, signal) {
  const panels = files.slice(0, MAX_DIFFS).map((file) => {
    // The record's diff has no modes, and a long one is cut.
    const isLacking = !/^@@ /m.test(file.diff) || file.diff.endsWith(" left out]\n");
    const better = async () => (await fetchDiff(session_id, { id }, file.path, signal).catch(() => "")) || file.diff;
    return diffPanel(
      file,
      isLacking && !file.renamed_from && tracksChanges(session_id) ? better : async () => file.diff,
      true,
    );
  });
  const rest = files.slice(MAX_DIFFS).map((file) => file.path);
  return rest.length ? [...panels, textPanel("Also changed", rest.join("\n"))] : panels;
}

/**
 * @param {import("./entries.js").Entry} entry
 * @param {{request: any, result: any, changes?: any[]}} record
 * @param {AbortSignal} signal
 * @returns {HTMLElement[]}
 */
export function actionBody(entry, { request, result, changes }, signal) {
  if (result?.type === "error") return [message(result.message)];
  if (result?.type === "edit_applied" || changes) return editPanels(entry, changes ?? result.files, signal);
  if (WRITES_WITHOUT_DIFFS.includes(entry.action) && tracksChanges(entry.session_id)) {
    const view = changesView(entry.session_id, { id: entry.id }, signal);
    view.refresh();
    return [view.element];
  }
  if (request.subject) {
    const scope = SCOPES[request.scope ?? request.decision];
    const extent = scope && message(`It ${entry.action === "revoke" ? "had been" : "was"} allowed ${scope}.`);
    return [extent, request.asked_by && textPanel("The command that asked", request.asked_by)].filter(Boolean);
  }
  if (entry.action === "send_input") return [message("What was typed is not kept.")];
  const listed = (result?.entries ?? result?.files)?.map((found) => found.name ?? found.path ?? found).join("\n");
  return result?.content || listed ? [textPanel("As recorded", result.content || listed)] : [];
}
