import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { generateText, isStepCount, jsonSchema, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { sandbox } from "runward/ai-sdk";

import { sessionFor } from "./server.js";

function reply(content, reason) {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  return { content: [content], finishReason: { unified: reason }, usage, warnings: [] };
}

test("the model hears what its command did", async (t) => {
  const session = await sessionFor(t);
  const input = JSON.stringify({ command: "echo $((6 * 7)) | tee answer" });
  const model = new MockLanguageModelV4({
    doGenerate: [
      reply({ type: "tool-call", toolCallId: "call", toolName: "shell", input }, "tool-calls"),
      reply({ type: "text", text: "done" }, "stop"),
    ],
  });
  const shell = tool({
    inputSchema: jsonSchema({ type: "object", properties: { command: { type: "string" } } }),
    execute: ({ command }, { experimental_sandbox }) => experimental_sandbox.run({ command }),
  });
  const options = { model, prompt: "go", tools: { shell }, stopWhen: isStepCount(3) };
  assert.equal((await generateText({ ...options, experimental_sandbox: sandbox(session) })).text, "done");
  assert.equal(model.doGenerateCalls[1].prompt.at(-1).content[0].output.value.stdout, "42\n");
  assert.equal(await session.readText("answer"), "42\n");
});

test("files and processes", async (t) => {
  const box = sandbox(await sessionFor(t));
  await box.writeTextFile({ path: "d/f", content: "a\nb\nc" });
  assert.equal(await box.readTextFile({ path: "d/f", startLine: 2, endLine: 2 }), "b");
  assert.equal(await text(await box.readFile({ path: "d/f" })), "a\nb\nc");
  assert.deepEqual(await box.stat({ path: "d/f" }), { type: "file", size: 5 });
  assert.deepEqual(await box.listDirectory({ path: "d" }), [{ type: "file", name: "f" }]);
  assert.equal(await box.deleteFile({ path: "d/f" }), true);
  assert.equal(await box.readFile({ path: "d/f" }), null);

  const child = await box.spawn({ command: "echo started; sleep 600" });
  assert.equal(Buffer.from((await child.stdout.getReader().read()).value).toString(), "started\n");
  await child.kill();
  assert.notEqual((await child.wait()).exitCode, 0);
});
