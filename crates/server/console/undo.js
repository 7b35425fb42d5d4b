// Undo and "back to here". Nothing is put back before the owner has seen what would be.

import { call, Refusal } from "./api.js";
import { fetchDiff, listChanges, remarks, shownFiles } from "./changes.js";
import { decision } from "./decisions.js";
import { diffPanel } from "./diff.js";
import { byId, el, message, oneLine } from "./dom.js";
import { count } from "./format.js";
import { openEntry } from "./place.js";

const EFFECTS = { created: "will be removed", modified: "will be restored", deleted: "will come back" };

/** @typedef {{path: string, change: string, undoable: boolean, reason?: string, shared?: string}} File */

/** @param {File} file Whether only doubt about who changed it stands in the way. */
const isDoubtful = ({ undoable, shared, reason }) =>
  !undoable && shared && /may have changed it|by the user/.test(reason);

/**
 * @param {string} sessionId
 * @param {import("./changes.js").Selection} selection
 * @param {{files: File[], files_total: number}} list
 * @param {File[]} chosen
 */
function undo(sessionId, selection, list, chosen) {
  // Naming every path would leave their new directories behind.
  const isAll = chosen.length === list.files.length || list.files.length < list.files_total;
  const paths = isAll ? [] : chosen.map((file) => file.path);
  const request = { ...selection, paths, include_shared: chosen.some(isDoubtful) };
  return call(`console/sessions/${encodeURIComponent(sessionId)}/undo`, request);
}

/**
 * @param {import("./entries.js").Entry} entry
 * @param {import("./changes.js").Selection} selection
 * @param {string} [warning] Why it is shown again.
 * @param {boolean} [includesDoubtful]
 */
export async function previewUndo(entry, selection, warning = "", includesDoubtful = false) {
  const [dialog, { session_id }] = [byId("preview"), entry];
  const list = await listChanges(session_id, selection);
  const isChosen = (file) => file.undoable || (includesDoubtful && isDoubtful(file));
  const [chosen, doubtful] = [list.files.filter(isChosen), list.files.filter(isDoubtful)];
  const again = (why, includes = includesDoubtful) => previewUndo(entry, selection, why, includes);

  const amount = list.files.length < list.files_total ? list.files_total : chosen.length;
  const confirm = decision("button.primary", `Undo ${count(amount, "file")}`, async () => {
    try {
      const now = await listChanges(session_id, selection);
      if (JSON.stringify(now) !== JSON.stringify(list))
        return await again("More has changed meanwhile, so nothing was undone. Look again.");
      const undone = await undo(session_id, selection, list, chosen);
      dialog.close();
      openEntry(undone.action_id);
    } catch (error) {
      // The page's own place for a problem is behind the dialog.
      if (!(error instanceof Refusal)) dialog.close();
      await (dialog.open ? again(`Nothing was undone: ${error.message}`) : Promise.reject(error));
    }
  });
  const panel = (file) => {
    const shown = isChosen(file)
      ? { effect: EFFECTS[file.change] }
      : { effect: "stays", caveat: `Why: ${file.reason}.` };
    return diffPanel({ ...file, ...shown }, () => fetchDiff(session_id, selection, file.path), list.files.length <= 2);
  };
  const checkbox = el("input", {
    type: "checkbox",
    checked: includesDoubtful,
    onchange: () => again("", checkbox.checked),
  });
  const scope = selection.since
    ? "This takes back its changes and all later ones, by every session in the workspace."
    : "";
  const note = remarks(list) || (list.files.length ? "" : "No file was changed, so there is nothing to undo.");
  dialog.replaceChildren(
    el(
      "header",
      {},
      el("h2", { id: "preview-title" }, selection.since ? "Go back to just before this?" : "Undo this?"),
      el("code", {}, oneLine(entry.summary)),
      el("p.note", {}, `${scope} Each diff is the change that is taken back. An undo can be undone.`),
      warning && el("p.message.warning", { role: "alert" }, oneLine(warning)),
    ),
    el("div.files", {}, ...shownFiles(list).map(panel), note && message(note)),
    el(
      "footer.tools",
      {},
      doubtful.length > 0 &&
        el("label", {}, checkbox, `Also ${count(doubtful.length, "file")} that you or another job may have changed`),
      el("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      chosen.length > 0 && confirm,
    ),
  );
  if (!dialog.open) dialog.showModal();
}
