// Finding an entry, and finding one's way back to it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openConsole, openRow, press, sees, session, until } from "./site.js";

const act = await session();

/** @type {(page: import("playwright-core").Page, wanted: string[]) => Promise<void>} */
const lists = (page, wanted) =>
  until(async () => String(await page.locator(".row .summary").allTextContents()) === String(wanted));

test("search matches commands and paths, word by word and in any case", async () => {
  const commands = ["echo Überprüfung fertig", "echo a shell", "echo 'ΣΟΦΊΑ [x]*'", "echo xy"];
  for (const command of commands) await act("run_shell", { command });
  await act("write_file", { path: "Größe.txt", content: "" });
  const page = await openConsole();
  const searches = [
    ["shell", [commands[1]]],
    ["überprüfung", [commands[0]]],
    ["σοφία", [commands[2]]],
    ["FERTIG  echo", [commands[0]]],
    ["[x]*", [commands[2]]],
    ["GRÖßE", ["Größe.txt"]],
    ["fertig shell", []],
  ];
  for (const [search, found] of searches) {
    await page.getByLabel("Search the timeline").fill(search);
    await lists(page, found);
  }
});

test("the address holds the place, through a reload, Back and Forward", async () => {
  const other = await session({ client: "codex" });
  await other("run_shell", { command: "echo one; echo made >made; false" });
  await other("run_shell", { command: "echo two; false" });
  await other("run_shell", { command: "echo three" });
  const page = await openConsole();
  await page.locator(".session", { hasText: "Codex" }).click();
  await page.getByLabel("Failed").check();
  await page.getByLabel("Search the timeline").fill("echo");
  await page.waitForURL(/search=echo/);
  await openRow(page, "echo two");
  await openRow(page, "echo one");
  await press(page, "Changes (1)");
  await page.reload();
  await sees(page, ".diff", "+made");
  await sees(page, "#scope", "Codex");
  await lists(page, ["echo two; false", "echo one; echo made >made; false"]);
  assert.equal(await page.getByLabel("Search the timeline").inputValue(), "echo");
  await page.goBack();
  await sees(page, ".stdout pre", "two");
  await page.goBack();
  await page.locator(".welcome").waitFor();
  await page.goForward();
  await sees(page, ".row[aria-current]", "echo two");
  await page.goto(page.url().replace(/entry=\w+/, "entry=job_expired"));
  await sees(page, "#detail", "Its record has expired");
});

test("search covers the whole journal, and the page holds one page of it", async () => {
  const busy = await session({ workspace: undefined });
  await busy("run_shell", { command: `: ${"x".repeat(300)} Needle_100%` });
  for (let number = 0; number < 600; number++) await busy("run_process", { executable: "true", args: [`n${number}.`] });
  const page = await openConsole();
  await page.locator(".session", { hasText: busy.id }).click();
  await sees(page, "#scope", busy.id);
  for (let first = 599; first > 0; first -= 100) {
    await sees(page, "li:first-child > .row", `n${first}.`);
    await sees(page, "li:nth-child(100):last-child > .row", `n${first - 99}.`);
    await press(page, "Older");
  }
  await sees(page, "li:only-child > .row", "xxx");
  await page.reload();
  await sees(page, "#page", "Page 7");
  await page.getByLabel("Search the timeline").fill("needle_1000");
  await sees(page, "#no-entries", "Nothing matches");
  await page.getByLabel("Search the timeline").fill("needle_100%");
  await openRow(page, "xxx");
  await sees(page, ".command", "Needle_100%");
});
