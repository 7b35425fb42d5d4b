// Stepping in: approvals, hosts and stops, by mouse and by keyboard.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { test } from "node:test";
import { api, isInSight, openConsole, openRow, press, runward, sees, seesRow, session, until } from "./site.js";

const act = await session();

/** @param {string} line For `runward run`, which `script` gives a terminal. */
function runAtTerminal(line) {
  const child = spawn("script", ["-qec", '"$RUNWARD" run -c "$LINE"', "/dev/null"], {
    env: { ...process.env, LINE: line },
    // After a failure, it would keep the test from ending.
    timeout: 90_000,
    killSignal: "SIGKILL",
  });
  const run = { child, said: "", exit: once(child, "close") };
  child.stdout.on("data", (bytes) => (run.said += bytes));
  return run;
}

test("an approval lets the waiting command run, with its input intact, and a denial does not", async () => {
  const page = await openConsole();
  for (const name of ["old", "kept"]) mkdirSync(name);
  const allowed = runAtTerminal("rm -r old; echo up$?; read word; echo got $word");
  await sees(page, ".row .state", "Asked you");
  await until(() => allowed.said.includes("not now:"));
  assert.ok(existsSync("old"));
  await press(page.locator(".approval", { hasText: "rm -r old" }), "Allow once");
  await until(() => allowed.said.includes("up0"));
  allowed.child.stdin.write("mine\n");
  assert.deepEqual(await allowed.exit, [0, null]);
  assert.ok(allowed.said.includes("got mine") && !existsSync("old"), allowed.said);

  const denied = runAtTerminal("rm -r kept");
  await press(page.locator(".approval", { hasText: "rm -r kept" }), "Deny");
  assert.deepEqual(await denied.exit, [125, null]);
  assert.ok(existsSync("kept"));
  await seesRow(page, "rm -r old", "You allowed it once");
  await seesRow(page, "rm -r kept", "You denied it");
});

test("a blocked host is opened by its button, or by its question", async () => {
  const page = await openConsole();
  for (const button of [(host) => `Allow ${host}`, () => "Allow for session"]) {
    const listener = createServer((socket) => socket.destroy())
      .listen(0, "127.0.0.2")
      .unref();
    await once(listener, "listening");
    const host = `127.0.0.2:${listener.address().port}`;
    const open = "proxy=${HTTP_PROXY#*//}; exec 3<>/dev/tcp/${proxy/://}";
    const command = String.raw`${open}; printf 'CONNECT ${host} HTTP/1.1\r\n\r\n' >&3; read -r _ status _ <&3; echo $status`;
    const { job_id } = await act("run_shell", { command, wait_secs: 0 });
    await sees(page, "#blocked", host);
    await press(page, button(host));
    await page.locator("#blocked").waitFor({ state: "hidden" });
    // A question about a host that is open by now waits no longer.
    await page.locator("#waiting").waitFor({ state: "hidden" });
    // The connection has waited for the answer, since the console was open.
    const { jobs } = await api("observe_jobs", { jobs: [{ job_id }], until: "exit" });
    assert.equal(jobs[0].stdout, "200\n");
    await sees(page, ".row", `You allowed ${host}`);
  }
});

test("a background process is listed, stop ends it, and its agent is told who did", async () => {
  const page = await openConsole();
  const { job_id } = await act("run_shell", { command: "sleep 987 &" });
  await page.locator("#background button", { hasText: "sleep" }).click();
  await press(page, "Stop");
  await page.locator("#background").waitFor({ state: "hidden" });
  await sees(page, ".badge", "Stopped by you");
  await sees(page, ".row", "You stopped sleep 987 &");
  const { background, message } = await api(`jobs/${job_id}`);
  assert.deepEqual([background, message.split(".")[0]], [undefined, "The user stopped it"]);

  await api("stop_job", { job_id: (await act("run_shell", { command: "sleep 988 &" })).job_id });
  await seesRow(page, /^sleep 988/, /&Stopped(?! by)/);
});

test("the keyboard alone finds a job and stops it, at phone width too", async () => {
  for (const width of [1360, 375]) {
    const page = await openConsole({ viewport: { width, height: 700 } });
    const { job_id } = await act("run_shell", { command: `sleep 900 # keys${width}`, wait_secs: 0 });
    await act("run_shell", { command: `true # keys${width}` });
    const focused = (text) => sees(page, ":focus-visible", text);
    await page.keyboard.press("/");
    await page.keyboard.type(`keys${width}`);
    await sees(page, "li:nth-child(2):last-child > .row", "sleep 900");
    for (const key of ["ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
    await focused("sleep 900");
    assert.equal(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle), "solid");
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: "Stop", exact: true }).waitFor();
    await page.keyboard.press("Tab");
    await focused(/^Stop$/);
    await page.keyboard.press("Enter");
    await sees(page, ".badge", "Stopped");
    assert.equal((await api(`jobs/${job_id}`)).execution_state, "stopped");
    await page.keyboard.press("Escape");
    await focused("sleep 900");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }
});

test("a question that slides under the pointer ignores the click", async () => {
  const page = await openConsole();
  const [first, second] = [
    await act("run_shell", { command: "rm -r one" }),
    await act("run_shell", { command: "rm -r two" }),
  ];
  const allow = (text) => page.locator(".approval", { hasText: text }).getByRole("button", { name: "Allow once" });
  for (const text of ["rm -r two", "rm -r one"]) await allow(text).click({ trial: true });
  // The page's time stands still, so the click comes at the very moment of the move however slow the test is.
  await page.evaluate(() => {
    const { setTimeout } = window;
    window.held = [];
    window.setTimeout = (act, delay) =>
      delay >= 500 && delay <= 1000 ? window.held.push(act) : setTimeout(act, delay);
    window.release = () => ((window.setTimeout = setTimeout), window.held.forEach((act) => act()));
  });
  const { x, y, width, height } = await allow("rm -r one").boundingBox();
  runward("deny", first.approval_id);
  await allow("rm -r one").waitFor({ state: "detached" });
  await page.mouse.click(x + width / 2, y + height / 2);
  assert.equal(await allow("rm -r two").evaluate((button) => button.matches(":hover")), true);
  await page.evaluate(() => window.release());
  await press(page, "Deny");
  await seesRow(page, "rm -r two", "You denied it");
  assert.equal((await api("console/timeline", { search: "two" })).entries[0].approval_id, second.approval_id);
  assert.equal(
    await page.evaluate(
      () => performance.getEntriesByType("resource").filter(({ name }) => name.includes("/approvals/")).length,
    ),
    1,
  );
});

test("what is granted is listed, and can be revoked", async () => {
  const page = await openConsole();
  mkdirSync("reports");
  const remove = () => act("run_shell", { command: "rm -rf reports" });
  await remove();
  await press(page, "Allow for project");
  await seesRow(page, "rm -rf reports", "You allowed it for the project");
  await sees(page, "#grants", "Run · project workspace");
  assert.equal((await remove()).exit_code, 0);
  await press(page, "Revoke rm -rf reports");
  await sees(page, ".row", "You revoked rm -rf reports");
  const { kind, approval_id } = await remove();
  assert.equal(kind, "approval_required");
  runward("deny", approval_id);
});

test("a blocked path is shown with its job, and opened by its question", async () => {
  const [page, path] = [await openConsole(), `${process.env.HOME}/notes.txt`];
  writeFileSync(path, "private\n");
  const read = () => act("run_shell", { command: `cat ${path}` });
  await read();
  await openRow(page, /notes.txt.*blocked/);
  await sees(page, "#detail .message", `Blocked paths: ${path}`);
  await press(page, "Allow for session");
  await sees(page, "#grants", path);
  assert.equal((await read()).stdout, "private\n");
});

test("at phone width, a question is one tap away from a job", async () => {
  const page = await openConsole({ viewport: { width: 375, height: 667 }, hasTouch: true });
  await act("run_shell", { command: "seq 500" });
  await openRow(page, "seq 500");
  await act("run_shell", { command: "rm -r phone" });
  await page.getByRole("button", { name: "1 waiting" }).tap();
  await until(() => isInSight(page, ".approval", "Allow once"));
  await press(page, "Deny");
  await until(() => isInSight(page, ".stdout pre", "500"));
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
});
