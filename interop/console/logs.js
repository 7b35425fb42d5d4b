// Reading a job's output.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { GATE, isInSight, openConsole, openRow, press, sees, session, until } from "./site.js";

writeFileSync(process.env.RUNWARD_CONFIG, "max_job_log_bytes = 16_000_000\n");
const act = await session();

/** @type {(page: import("playwright-core").Page, text: string) => Promise<void>} */
const showsInLog = (page, text) => until(() => isInSight(page, ".stdout pre", text));

/** @param {import("playwright-core").Page} page */
async function download(page) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page.locator(".stdout"), "Download")]);
  return readFileSync(await file.path(), "utf8");
}

test("a large log shows its end, and can be paged, searched and downloaded", async () => {
  const page = await openConsole();
  await act("run_shell", { command: `echo begun; ${GATE}; seq 1 1000000`, wait_secs: 0 });
  await openRow(page, "seq 1");
  const log = page.locator(".stdout");
  const shows = async (text) => {
    await sees(page, ".stdout pre", text);
    assert.ok((await log.locator("pre").textContent()).length < 200_000);
    assert.ok((await page.locator("*").count()) < 2000);
  };
  await shows("begun");
  writeFileSync("gate", "");
  await shows(/\n1000000\n$/);
  await press(log, "Earlier");
  await shows(/^9\d+\n[\d\n]*\n99[1-6]\d{3}\n\d*$/);
  await press(log, "Start");
  await shows(/^begun\n1\n2\n/);
  assert.equal((await download(page)).length, 6_888_902);
});

test("find goes to each matching line, among its neighbours", async () => {
  const page = await openConsole();
  await act("run_shell", {
    command: String.raw`seq 200000 | sed 's/^\(77777\|77790\|150000\)$/\x1b[31mÜbel\x1b[0m (\1)/; s/$/ é/'`,
  });
  await openRow(page, "seq 200000");
  await page.getByLabel("Find in stdout").fill("übel (");
  for (const [place, line] of [
    [1, 77777],
    [2, 77790],
    [3, 150000],
    [1, 77777],
  ]) {
    await sees(page, ".stdout .find", `${place} of 3`);
    for (const text of [`${line - 2} é`, `${line + 2} é`]) await showsInLog(page, text);
    const rest = await page.evaluate(() =>
      [...CSS.highlights.get("current")].map((range) => range.endContainer.data.slice(0, 9)),
    );
    assert.match(String(rest), new RegExp(`^ \\(${line}\\)`));
    await page.keyboard.press("Enter");
  }
  await page.getByLabel("Find in stdout").fill("absent");
  await sees(page, ".stdout .find", "No match");
});

test("a running job stays live during a find and after it", async () => {
  const page = await openConsole();
  await act("run_shell", {
    command: `echo warn one; ${GATE}; echo warn two; ${GATE}; seq 500; echo last`,
    wait_secs: 0,
  });
  await openRow(page, "warn one");
  await page.getByLabel("Find in stdout").fill("warn");
  await sees(page, ".stdout .find", "1 of 1");
  writeFileSync("gate", "");
  await sees(page, ".stdout .find", "1 of 2");
  await showsInLog(page, "warn two");
  await page.getByLabel("Find in stdout").fill("");
  await page.locator(".stdout .steps").waitFor({ state: "hidden" });
  writeFileSync("gate", "");
  await showsInLog(page, "last");
});

test("output is left alone while the reader is scrolled up, and followed again from the bottom", async () => {
  const page = await openConsole();
  await act("run_shell", {
    command: `echo top; seq 500; echo one; ${GATE}; seq 100000; echo two; ${GATE}; seq 99; echo three`,
    wait_secs: 0,
  });
  await openRow(page, "echo top");
  await showsInLog(page, "one");
  await page.locator(".stdout pre").hover();
  await page.mouse.wheel(0, -10_000_000);
  await showsInLog(page, "top");
  writeFileSync("gate", "");
  await sees(page, ".stdout header", "590.8 kB");
  await showsInLog(page, "top");
  await page.mouse.wheel(0, 10_000_000);
  await showsInLog(page, "two");
  writeFileSync("gate", "");
  await showsInLog(page, "three");
});

test("a traceback can be read beside a long stdout", async () => {
  const page = await openConsole();
  await act("run_shell", { command: "seq 3000; { echo Traceback; seq 8; echo ValueError; } >&2" });
  await openRow(page, "seq 3000");
  await showsInLog(page, "3000");
  for (const text of ["Traceback", "ValueError"]) await until(() => isInSight(page, ".stderr pre", text));
});

test("a full terminal shows its prompt, its colours and its cursor", async () => {
  const page = await openConsole({ viewport: { width: 1360, height: 640 } });
  const command = String.raw`printf 'old\e[2J\e[H'; seq 39; printf '\e[32mName?\e[0m '; read name`;
  await act("run_shell", { command, pty: true });
  await openRow(page, "read name");
  await until(() => isInSight(page, ".screen", "Name?"));
  assert.match(await page.locator(".screen").textContent(), /^1\n2\n/);
  const prompt = page.locator(".screen span[style*=color]");
  assert.equal(await prompt.getAttribute("style"), "color: var(--ansi-2);");
  const [text, cursor] = [await prompt.boundingBox(), await page.locator(".cursor").boundingBox()];
  assert.deepEqual(
    [(cursor.x - text.x) / cursor.width, Math.abs(cursor.y - text.y) / cursor.height].map(Math.round),
    [6, 0],
  );
});

test("the download of a log past its quota has both ends, and marks the gap", async () => {
  const page = await openConsole();
  const { stdout_bytes } = await act("run_shell", { command: "seq 4000000", max_output_bytes: 0, wait_secs: 300 });
  await openRow(page, "seq 4000000");
  const [head, missing, tail] = (await download(page)).split(/\n\[runward: (\d+) bytes are missing.*\]\n/);
  assert.ok(head.startsWith("1\n2\n") && tail.endsWith("\n4000000\n"));
  assert.equal(head.length + Number(missing) + tail.length, stdout_bytes);
});
