import assert from "node:assert/strict";
import { createReadStream, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import * as runward from "runward";

import { server, sessionFor } from "./server.js";

test("a failure is a result until it is checked", async (t) => {
  const session = await sessionFor(t);
  const result = await session.run("echo out; echo err >&2; exit 3");
  assert.deepEqual([result.exitCode, result.stdout, result.stderr], [3, "out\n", "err\n"]);
  assert.throws(() => result.check(), runward.CommandError);
  assert.ok((await session.run("sleep 600", { timeout_secs: 0.1 })).timedOut);
  await assert.rejects(session.run(["no-such-program"]), runward.NotStartedError);
});

test("input of any size arrives", async (t) => {
  const session = await sessionFor(t);
  assert.equal((await session.run(["wc", "-c"], { input: new Uint8Array(3e6) })).stdout, "3000000\n");
});

test("files and directories go both ways, and a snapshot forks", async (t) => {
  const [session, path] = [await sessionFor(t), "sub/a b?#%.txt"];
  mkdirSync("in/sub", { recursive: true });
  writeFileSync(`in/${path}`, "one");
  await session.upload("in");
  await session.edit({ path, old_text: "one", new_text: "two" });
  await (await sessionFor(t, { snapshot: await session.snapshot() })).download("out");
  assert.equal(readFileSync(`out/${path}`, "utf8"), "two");
  await session.delete(path);
  await assert.rejects(session.delete(path), runward.NotFoundError);
});

test("a command runs after its approval, and is undone", async () => {
  const session = await server.attach("default");
  await session.write("old/file", "kept");
  const asked = await session.run("rm -r old").catch((error) => error);
  assert.ok(asked instanceof runward.ApprovalRequiredError);
  await server.answer(asked.approvalId);
  await session.undo({ id: (await session.run("rm -r old")).jobId });
  assert.equal(await session.readText("old/file"), "kept");
});

test("cut output is given only to one who asks for it", async (t) => {
  const session = await sessionFor(t);
  assert.match((await session.run("seq 100000", { max_output_bytes: 100 })).stdout, /left out/);
  const result = await session.run("yes $(seq 99) | head -c 70000000");
  assert.throws(() => result.stdout, runward.OutputCutError);
});

test("a cell sees what an earlier one set", async (t) => {
  const session = await sessionFor(t);
  (await session.cell("x = 6")).check();
  assert.equal((await session.cell("print(x * 7)")).stdout, "42\n");
});

test("an empty token is not taken for none", async () => {
  await assert.rejects(runward.connect(process.env.RUNWARD_URL, ""), TypeError);
});

test("a source that cannot be read is named", async (t) => {
  await assert.rejects((await sessionFor(t)).write("file", createReadStream("missing")), /ENOENT/);
});

test("a signal ends a silent stream", async (t) => {
  const controller = new AbortController();
  const events = (await sessionFor(t)).stream("echo started; sleep 600", { signal: controller.signal });
  await events.next();
  controller.abort();
  await assert.rejects(events.next(), { name: "AbortError" });
});

test("a signal stops the command", async (t) => {
  const [session, controller] = [await sessionFor(t), new AbortController()];
  await session.run("mkfifo held");
  const running = session.run("exec 3>held; sleep 600", { signal: controller.signal });
  const reader = await session.start("exec <held; echo opened; cat");
  await reader.waitFor("opened");
  controller.abort();
  await assert.rejects(running, { name: "AbortError" });
  assert.equal((await reader.wait()).exitCode, 0);
});
