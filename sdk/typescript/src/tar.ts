// A local directory as a tar stream, through the system's own `tar`.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir } from "node:fs/promises";
import { pipeline } from "node:stream/promises";

import { RunwardError } from "./errors.js";

export async function* pack(directory: string): AsyncGenerator<Uint8Array> {
  // The variable keeps macOS from adding a `._` file for each file's attributes.
  const tar = spawn("tar", ["-C", directory, "-cf", "-", "."], { env: { ...process.env, COPYFILE_DISABLE: "1" } });
  const failure = failureOf(tar);
  try {
    yield* tar.stdout;
    await check(failure);
  } finally {
    tar.kill();
  }
}

export async function unpack(chunks: AsyncIterable<Uint8Array>, directory: string): Promise<void> {
  await mkdir(directory, { recursive: true });
  const tar = spawn("tar", ["-C", directory, "--no-same-owner", "--no-same-permissions", "-xf", "-"]);
  const failure = failureOf(tar);
  try {
    await pipeline(chunks, tar.stdin);
  } catch (error) {
    // If tar has left, it knows better why.
    if (error instanceof RunwardError) throw error;
  }
  await check(failure);
}

/** Empty if it succeeds. */
async function failureOf(tar: ChildProcess): Promise<string> {
  let errors = "";
  tar.stderr?.on("data", (text) => (errors += String(text)));
  return once(tar, "close").then(([code]) => (code === 0 ? "" : errors || "tar failed"), String);
}

async function check(failure: Promise<string>): Promise<void> {
  if (await failure) throw new RunwardError(await failure);
}
