// Uses runward through the official TypeScript SDK, and exits non-zero on a wrong result.
//
//   client.js stdio PROGRAM [ARG...]
//   client.js http URL                  with the token in RUNWARD_TOKEN

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

function transport([kind, target, ...args]) {
  if (kind === "http") {
    const headers = { Authorization: `Bearer ${process.env.RUNWARD_TOKEN}` };
    return new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } });
  }
  return new StdioClientTransport({ command: target, args, env: process.env });
}

const client = new Client({ name: "runward-interop", version: "0" });
const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);

async function checkListing() {
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  for (const name of ["run_shell", "run_process", "observe_jobs", "stop_job"]) {
    assert.ok(names.includes(name), `${name} is not among ${names}`);
  }
}

async function checkResults() {
  const failed = await call("run_shell", { command: "echo hi; exit 3" });
  assert.equal(failed.isError, false);
  assert.equal(failed.structuredContent.stdout, "hi\n");
  assert.equal(failed.structuredContent.exit_code, 3);
  assert.equal(failed.content.length, 1);
  assert.match(failed.content[0].text, /\nhi\n$/);

  const refused = await call("run_shell", { comand: "echo hi" });
  assert.equal(refused.isError, true);
  assert.equal(refused.structuredContent.kind, "invalid_arguments");
}

async function checkHandoff() {
  const started = await call("run_process", { executable: "sort", keep_stdin: true, wait_secs: 0 });
  const { job_id } = started.structuredContent;
  await call("send_input", { job_id, input: "b\na\n", close: true });
  const observed = await call("observe_jobs", { jobs: [{ job_id }], until: "exit" });
  const [job] = observed.structuredContent.jobs;
  assert.deepEqual([job.execution_state, job.stdout], ["completed", "a\nb\n"]);
}

// The command ends only once a notification has quoted its output.
async function checkProgress() {
  const onprogress = ({ message }) => message.endsWith(": step one") && writeFileSync("gate", "");
  const command = "echo step one; until [ -e gate ]; do sleep 0.05; done";
  const result = await call("run_shell", { command }, { onprogress });
  assert.equal(result.structuredContent.exit_code, 0);
}

await client.connect(transport(process.argv.slice(2)));
try {
  await checkListing();
  await checkResults();
  await checkHandoff();
  await checkProgress();
} finally {
  await client.close();
}
console.log("passed");
