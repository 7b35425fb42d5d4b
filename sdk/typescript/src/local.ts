// Finds the user's own server, and starts it if need be.

import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { ConnectionLostError } from "./errors.js";

export interface Endpoint {
  url: string;
  token: string;
  pid?: number;
  on_demand?: boolean;
}

const SYSTEMS: Record<string, string> = { darwin: "macos", win32: "windows" };

export const platform = `${SYSTEMS[process.platform] ?? process.platform}-${process.arch}`;
/** The npm package has one binary for each platform here. */
export const binaries = fileURLToPath(new URL("../binaries", import.meta.url));
export const carriedBinary = join(binaries, platform, process.platform === "win32" ? "runward.exe" : "runward");

/** A dead server's port may be somebody else's by now, who must not get the token. */
export function hasEnded({ pid }: Endpoint): boolean {
  try {
    return pid !== undefined && !process.kill(pid, 0);
  } catch {
    return true;
  }
}

export async function find(mayStart: boolean): Promise<Endpoint> {
  const program = existsSync(carriedBinary) ? carriedBinary : "runward";
  try {
    const { stdout } = await promisify(execFile)(program, ["endpoint", ...(mayStart ? [] : ["--no-start"])]);
    return JSON.parse(stdout) as Endpoint;
  } catch (error) {
    const { code, stderr } = error as { code?: unknown; stderr?: string };
    if (code === "ENOENT") return fromStateDirectory();
    throw new ConnectionLostError(stderr?.trim() || String(error));
  }
}

function fromStateDirectory(): Endpoint {
  const states = process.env.XDG_STATE_HOME || join(homedir(), ".local/state");
  const state = process.env.RUNWARD_STATE_DIR || join(states, "runward");
  if (existsSync(join(state, "server.json"))) {
    const read = (name: string) => readFileSync(join(state, name), "utf8").trim();
    const server = JSON.parse(read("server.json")) as { url: string; local_url?: string; pid: number };
    const endpoint = { url: server.local_url ?? server.url, token: read("owner-token"), pid: server.pid };
    if (!hasEnded(endpoint)) return endpoint;
  }
  throw new ConnectionLostError("no server runs, and the program `runward` is not installed");
}
