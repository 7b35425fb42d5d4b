// Undo and "back to here". Nothing is put back before the owner has seen what would be.

import { call, Refusal } from "./api.js";
import { DIFF_BYTES, fetchDiff, listChanges, remarks, shownFiles } from "./changes.js";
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
  return call(`console/sessions/${encodeURIComponent(sessionId)}/undo`, { ...selection, paths });
}

/**
 * @param {import("./entries.js").Entry} entry
 * @param {import("./changes.js").Selection} selection
 * @param {string} [warning] Why it is shown again.
 * @param {boolean} [includesDoubtful]
 */
export async function previewUndo(entry, selection, warning = "", includesDoubtful = false) {
  const [dialog, { session_id }] = [byId("preview"), entry];
  const request = { ...selection, include_shared: includesDoubtful };
  // A later edit by the owner can become part of a doubtful change, and then only its diff tells.
  const look = () =>
    Promise.all([
      listChanges(session_id, request),
      includesDoubtful && listChanges(session_id, { ...request, diff: true, max_output_bytes: DIFF_BYTES }),
    ]);
  const seen = await look();
  const [list] = seen;
  const cautious = includesDoubtful ? await listChanges(session_id, { ...request, include_shared: false }) : list;
  const [chosen, doubtful] = [list.files.filter((file) => file.undoable), cautious.files.filter(isDoubtful)];
  const again = (why, includes = includesDoubtful) => previewUndo(entry, selection, why, includes);

  const amount = list.files.length < list.files_total ? list.files_total : chosen.length;
  const confirm = decision("button.primary", `Undo ${count(amount, "file")}`, async () => {
    try {
      if (JSON.stringify(await look()) !== JSON.stringify(seen))
        return await again("More has changed meanwhile, so nothing was undone. Look again.");
      const undone = await undo(session_id, request, list, chosen);
      dialog.close();
      openEntry(undone.action_id);
    } catch (error) {
      // The page's own place for a problem is behind the dialog.
      if (!(error instanceof Refusal)) dialog.close();
      await (dialog.open ? again(`Nothing was undone: ${error.message}`) : Promise.reject(error));
    }
  });
  const panel = (file) => {
    const doubt = includesDoubtful && file.shared && "You or another job may have made some of this change.";
    const shown = file.undoable
      ? { effect: EFFECTS[file.change], caveat: doubt || undefined }
      : { effect: "stays", caveat: `Why: ${file.reason}.` };
    return diffPanel({ ...file, ...shown }, () => fetchDiff(session_id, request, file.path), list.files.length <= 2);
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
      (includesDoubtful || doubtful.length > 0) &&
        el("label", {}, checkbox, `Also ${count(doubtful.length, "file")} that you or another job may have changed`),
      el("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      chosen.length > 0 && confirm,
    ),
  );
  if (!dialog.open) dialog.showModal();
}
