// A session on a runner.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  api,
  directory,
  endSession,
  GATE,
  openConsole,
  openRow,
  press,
  sees,
  seesRow,
  session,
  startRunner,
  until,
} from "./site.js";

test("its output, questions, grants and changes are shown and acted on, and the runner's absence too", async (context) => {
  const [workspace, page] = [directory("far"), await openConsole()];
  mkdirSync(join(workspace, "junk"));
  const runner = await startRunner(context, workspace);
  await sees(page, "#runners", "0 running");
  const far = await session({ workspace, runner: "box", client: "codex" });

  await far("write_file", { path: "far.txt", content: "written there\n" });
  await openRow(page, "far.txt");
  await sees(page, ".diff .added", "written there");
  const command = String.raw`echo early; ${GATE}; printf '\e[31mlate\e[0m'; read word`;
  const { job_id } = await far("run_shell", { command, pty: true, wait_secs: 0 });
  await openRow(page, "echo early");
  await sees(page, ".screen", "early");
  writeFileSync(join(workspace, "gate"), "");
  await sees(page, ".screen span[style*=color]", "late");
  await sees(page, ".badge", "Waits for input");
  await press(page, "Output");
  await page.getByLabel("Find in stdout").fill("late");
  await sees(page, ".find", "1 of 1");
  await press(page, "Stop");
  await sees(page, ".badge", "Stopped by you");
  assert.match((await api(`jobs/${job_id}`)).message, /^The user stopped it/);

  const { approval_id } = await far("run_shell", { command: "rm -r junk" });
  const answered = api(`approvals/${approval_id}?wait_secs=60`);
  await press(page.locator(".approval", { hasText: "junk" }), "Allow for session");
  assert.equal((await answered).answer, "session");
  await seesRow(page, "rm -r junk", "You allowed it for the session");
  assert.equal((await far("run_shell", { command: "rm -r junk" })).exit_code, 0);
  await press(page, "Revoke rm -r junk");
  await page.locator("#grants").waitFor({ state: "hidden" });

  await endSession(far);
  await openRow(page, /rm -r junk.*1 file changed.*Codex in far/);
  await press(page, "Undo");
  await press(page, "Undo 1 file");
  await until(() => existsSync(join(workspace, "junk")));
  await sees(page, ".row", "You undid junk/");
  runner.kill();
  await sees(page, "#runners", "offline");
});
