// Runs the official conformance suite against a server: node conformance.js URL, with the owner's token in RUNWARD_TOKEN.
//
// The suite sends no token, and calls made-up tools such as `test_simple_text`. A relay adds the token and turns each
// such call into a call of a real tool. It passes every response on unchanged.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { buffer } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

import { APPLY, LEFT_OUT, ONLY_REVISION, UNTESTABLE_CHECKS } from "./scenarios.js";

const SUITE = fileURLToPath(import.meta.resolve("@modelcontextprotocol/conformance/dist/index.js"));
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const server = new URL(process.argv[2]);
const authorization = `Bearer ${process.env.RUNWARD_TOKEN}`;

const shell = (command, fields = {}) => ({ name: "run_shell", arguments: { command, ...fields } });

// A job that is accepted and then cannot start: it waits behind one that removes their shell's directory.
async function doomedJob() {
  const fields = { shell_id: crypto.randomUUID(), wait_secs: 0 };
  const reply = await fetch(new URL("/api/v1/sessions/default/run_shell", server), {
    method: "POST",
    headers: { authorization },
    body: JSON.stringify({ command: 'cd "$(mktemp -d -p "$PWD")"; sleep 2; rmdir "$PWD"', ...fields }),
  });
  assert.equal(reply.status, 200, await reply.text());
  return shell("true", fields);
}

const STAND_INS = {
  test_simple_text: () => shell("echo hi"),
  test_image_content: () => ({ name: "read_file", arguments: { path: "pixel.png" } }),
  test_error_handling: () => ({ name: "run_process", arguments: { executable: "no-such-program" } }),
  test_tool_with_progress: () => shell("sleep 5"),
  greet: ({ name }) => ({ name: "run_process", arguments: { executable: "echo", args: [`Hello, ${name}!`] } }),
  slow_compute: ({ seconds }) => shell(`sleep ${Number(seconds) + 1}`, { wait_secs: 0 }),
  failing_job: doomedJob,
  confirm_delete: () => shell("sleep 1", { wait_secs: 0 }),
  // The policy asks about these.
  test_input_required_result_elicitation: () => shell("rm -r absent-1"),
  test_input_required_result_request_state: () => shell("rm -r absent-2"),
  test_input_required_result_tampered_state: () => shell("rm -r absent-3"),
  test_streaming_elicitation: () => shell("rm -r absent-4"),
  test_logging_tool: () => shell("echo hi >&2"),
};

async function withRealTool(body, headers) {
  let message;
  try {
    message = JSON.parse(body);
  } catch {
    return body;
  }
  const name = message?.method === "tools/call" && message.params?.name;
  if (!Object.hasOwn(STAND_INS, name)) return body;
  Object.assign(message.params, await STAND_INS[name](message.params.arguments));
  if (headers["mcp-name"] === name) headers["mcp-name"] = message.params.name;
  return Buffer.from(JSON.stringify(message));
}

const relay = http.createServer(async (request, response) => {
  const headers = { ...request.headers, authorization };
  const body = await withRealTool(await buffer(request), headers);
  delete headers["transfer-encoding"];
  headers["content-length"] = body.length;
  // The relay's origin stands for the server's. A foreign one stays foreign.
  if (headers.origin === origin) headers.origin = server.origin;
  if (headers.host === new URL(origin).host) headers.host = server.host;
  const onward = http.request(server, { method: request.method, headers }, (reply) => {
    response.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
    reply.pipe(response);
  });
  onward.on("error", () => response.destroy()).end(body);
  response.on("close", () => onward.destroy());
});
await once(relay.listen(0, "127.0.0.1"), "listening");
const origin = `http://127.0.0.1:${relay.address().port}`;

// Its exit code says nothing that its checks do not.
const suite = (...args) =>
  new Promise((resolve) => execFile(process.execPath, [SUITE, ...args], (_, stdout, stderr) => resolve(stdout + stderr)));

// What is wrong with one run of a scenario.
async function faults(scenario, revision) {
  const results = fs.mkdtempSync("results-");
  const version = revision === "extension" ? [] : ["--spec-version", revision];
  const said = await suite("server", "--url", `${origin}/mcp`, "--scenario", scenario, "-o", results, ...version);
  const [file] = fs.globSync(`${results}/*/checks.json`);
  if (!file) return [`no results: ${said}`];
  const checks = JSON.parse(fs.readFileSync(file));
  const excused = Object.keys(UNTESTABLE_CHECKS[scenario] ?? {});
  const unmet = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
  return [
    ...unmet.filter(({ id }) => !excused.includes(id)).map(({ id, errorMessage }) => `${id}: ${errorMessage}`),
    ...excused.filter((id) => !unmet.some((check) => check.id === id)).map((id) => `${id} needs no excuse`),
    ...(checks.some(({ status }) => status === "SUCCESS") ? [] : ["it checked nothing"]),
  ];
}

const listed = [...(await suite("list", "--server")).matchAll(/^ +- (\S+) \[(.*)\]$/gm)];
const known = [...APPLY, ...Object.values(LEFT_OUT).flat()];
assert.deepEqual(listed.map(([, name]) => name).sort(), known.sort(), "each scenario belongs in one list");

fs.writeFileSync("pixel.png", Buffer.from(PIXEL, "base64"));
const runs = listed
  .filter(([, name]) => APPLY.includes(name))
  .flatMap(([, name, revisions]) => (ONLY_REVISION[name] ?? revisions).split(",").map((revision) => [name, revision]));
const found = [];
const pending = runs.values();
async function work() {
  for (const [name, revision] of pending) {
    found.push(...(await faults(name, revision)).map((fault) => `${name} (${revision}): ${fault}`));
  }
}
await Promise.all([work(), work(), work()]);
relay.close().closeAllConnections();
assert.equal(found.length, 0, found.join("\n"));
console.log(`passed ${APPLY.length} of ${listed.length} scenarios, in ${runs.length} runs`);
