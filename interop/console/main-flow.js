// An owner's usual day, for each browser.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { GATE, isInSight, openConsole, openRow, press, sees, seesRow, session, until } from "./site.js";

test("the owner watches, finds, stops, approves, reviews and undoes", async () => {
  mkdirSync("src");
  writeFileSync("src/cart.js", "total\n");
  const [page, act] = [await openConsole(), await session({ client: "claude-code" })];
  await act("run_shell", { command: `echo begun; ${GATE}; seq 50000; echo ready; sleep 900`, wait_secs: 0 });
  await openRow(page, "echo begun");
  await sees(page, ".stdout pre", "begun");
  writeFileSync("gate", "");
  await until(() => isInSight(page, ".stdout pre", "ready"));
  await page.getByLabel("Find in stdout").fill("12345");
  await until(() => isInSight(page, ".stdout pre", "12347"));
  await press(page, "Stop");
  await sees(page, ".badge", "Stopped by you");

  await act("run_shell", { command: "rm -r src" });
  await press(page.locator(".approval", { hasText: "Claude Code in workspace" }), "Allow once");
  await seesRow(page, "rm -r src", "You allowed it once");
  await act("run_shell", { command: "rm -r src" });
  await openRow(page, /rm -r src.*1 file changed/);
  await sees(page, ".diff .removed", "total");
  await page.reload();
  await press(page, "Undo");
  await sees(page, "#preview", "will come back");
  assert.ok(!existsSync("src"));
  await press(page, "Undo 1 file");
  await sees(page, ".row[aria-current]", "You undid src/cart.js");
  assert.ok(existsSync("src/cart.js"));
});
