// What commands and edits changed, and undoing it.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { api, directory, endSession, openConsole, openRow, press, sees, session, until } from "./site.js";

/**
 * A session in a new project that has these files.
 * @param {string} name
 * @param {Record<string, string>} files
 */
async function project(name, files) {
  const workspace = directory(name);
  const write = (path, text) => writeFileSync(join(workspace, path), text);
  const read = (path) => (existsSync(join(workspace, path)) ? readFileSync(join(workspace, path), "utf8") : undefined);
  Object.entries(files).forEach((file) => write(...file));
  const act = await session({ workspace, client: "codex" });
  return { workspace, act, read, write, shell: (command) => act("run_shell", { command }) };
}

/** @type {(page: import("playwright-core").Page, path: string, text: string | RegExp) => Promise<void>} */
const seesFile = (page, path, text) =>
  page
    .locator("details.panel:visible", { has: page.getByRole("heading", { name: path, exact: true }), hasText: text })
    .first()
    .waitFor();

test("an edit and a write each show their diff", async () => {
  const page = await openConsole();
  const { act } = await project("cart", { "cart.txt": "one\ntwo\nthree\n" });
  await act("edit_file", { path: "cart.txt", old_text: "two", new_text: "2" });
  await act("write_file", { path: "cart.txt", content: "one\n2\n3\n" });
  await page.getByLabel("Edits").check();
  await until(async () => (await page.locator(".row").count()) === 2);
  for (const [action, removed, added] of [
    ["edit", /2\s+-two$/, /2\+2$/],
    ["write", /3\s+-three$/, /3\+3$/],
  ]) {
    await openRow(page, action);
    await sees(page, ".diff .removed", removed);
    await sees(page, ".diff .added", added);
  }
});

test("a command's changes are shown, previewed, undone, and undone again", async () => {
  const { shell, read } = await project("undo", { kept: "old\n", gone: "precious\n" });
  await shell("echo new >kept; rm gone; mkdir made; echo x >made/file");
  const page = await openConsole();
  const { version } = await api("console/overview", {});
  await openRow(page, "3 files changed");
  await seesFile(page, "gone", "-precious");
  await press(page, "Undo");
  for (const [path, effect] of [
    ["kept", "be restored"],
    ["gone", "come back"],
    ["made/file", "be removed"],
  ])
    await seesFile(page, path, effect);
  await page.keyboard.press("Escape");
  assert.equal(read("kept"), "new\n");
  assert.equal((await api("console/overview", {})).version, version, "looking leaves no record");

  await press(page, "Undo");
  await press(page, "Undo 3 files");
  await sees(page, ".row[aria-current]", "You undid");
  assert.deepEqual(["kept", "gone", "made"].map(read), ["old\n", "precious\n", undefined]);
  await seesFile(page, "gone", "+precious");
  await press(page, "Undo");
  await press(page, "Undo 3 files");
  await until(() => read("made/file") === "x\n");
});

test("undo keeps the owner's later edit, and does no more than its preview showed", async () => {
  const { shell, read, write } = await project("conflict", { a: "0\n", b: "0\n", c: "0\n" });
  await shell("echo 1 | tee a b c >/dev/null");
  write("a", "mine\n");
  const page = await openConsole();
  await openRow(page, "tee a b c");
  await press(page, "Undo");
  await seesFile(page, "a", /stays.*changed again/);
  write("b", "mine too\n");
  await press(page, "Undo 2 files");
  await sees(page, "#preview", "nothing was undone");
  assert.equal(read("c"), "1\n");
  await press(page, "Undo 1 file");
  await sees(page, ".row[aria-current]", "You undid c");
  assert.deepEqual(["a", "b", "c"].map(read), ["mine\n", "mine too\n", "0\n"]);
});

test("what a background process may have changed is undone only on request", async () => {
  const { shell, read, write } = await project("shared", {});
  const { job_id } = await shell("echo sure >sure; sleep 900 &");
  write("unsure", "whose?\n");
  await api("stop_job", { job_id });
  const page = await openConsole();
  await openRow(page, /^echo sure/);
  await press(page, "Undo");
  await seesFile(page, "unsure", "stays");
  await page.getByLabel("Also 1 file that you or another job").click();
  await press(page, "Undo 2 files");
  await until(() => !read("sure") && !read("unsure"));
});

test("the preview shows the owner's work in a file just when the undo would take it", async () => {
  const { shell, read, write } = await project("mixed", { both: "first\n" });
  const { job_id } = await shell("touch served; sleep 900 &");
  write("both", "mine\n");
  write("unsure", "whose?\n");
  await shell("echo theirs >both; rm served");
  const page = await openConsole();
  await openRow(page, /^touch served/);
  await press(page, "Back to here");
  await sees(page, "#preview .diff .removed", "-mine");
  await page.getByLabel("Also 1 file that you or another job").click();
  await sees(page, "#preview .diff .removed", "-first");
  write("unsure", "mine, later\n");
  await press(page, "Undo 2 files");
  await sees(page, "#preview", "nothing was undone");
  assert.equal(read("unsure"), "mine, later\n");
  await api("stop_job", { job_id });
});

test("an ended session's changes are shown as a whole, and back to here covers every agent's", async () => {
  const { workspace, act, shell, read } = await project("ended", { notes: "0\n" });
  const other = await session({ workspace, client: "cursor" });
  await shell("echo 1 >notes");
  await shell("echo 2 >notes");
  await act("write_file", { path: "plan", content: "plan\n" });
  await other("run_shell", { command: "echo theirs >theirs" });
  await Promise.all([act, other].map(endSession));
  const page = await openConsole();
  await page.getByText("Ended", { exact: true }).click();
  await page.locator("#ended button", { hasText: "Codex" }).click();
  await press(page, "Review changes");
  await seesFile(page, "notes", /-0.*\+2/);
  assert.deepEqual(await page.locator("#detail h3").allTextContents(), ["notes", "plan"]);
  await openRow(page, "echo 2");
  await press(page, "Back to here");
  await press(page, "Undo 3 files");
  await sees(page, "#detail .facts", "By you");
  assert.deepEqual(["notes", "plan", "theirs"].map(read), ["1\n", undefined, undefined]);
});

test("a change that its lines do not show is put into words", async () => {
  const { act, shell } = await project("subtle", {
    mode: "x\n",
    endings: "a\nb\n",
    spaces: "a\n",
    last: "a\n",
    same: "a\n",
  });
  await shell(
    String.raw`chmod 755 mode; sed -i 's/$/\r/' endings; echo 'a ' >spaces; printf a >last; : >empty; printf '\0\1' >binary`,
  );
  const page = await openConsole();
  await openRow(page, "chmod 755");
  const remarks = {
    mode: "from 644 to 755",
    endings: /from LF to CRLF.*\+aCRLF/,
    spaces: "Only white space",
    last: "Only the newline at the end",
    empty: "An empty file",
    binary: "not text",
  };
  for (const [path, remark] of Object.entries(remarks)) await seesFile(page, path, remark);
  await act("write_file", { path: "same", content: "a\n" });
  await openRow(page, /^same/);
  await seesFile(page, "same", "the same as before");
  await act("edit_file", { diff: "diff --git a/same b/same\nold mode 100644\nnew mode 100755\n" });
  await openRow(page, /^same.*edit/);
  await seesFile(page, "same", "from 644 to 755");
});
