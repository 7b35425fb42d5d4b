// A sandbox for the AI SDK: `generateText({ experimental_sandbox: sandbox(session) })`.

import { Readable } from "node:stream";

import type { Experimental_SandboxDirectoryEntry as Entry, Experimental_SandboxSession as Sandbox } from "ai";

import { NotFoundError } from "./refusals.js";
import type { Session } from "./session.js";

type SpawnOptions = Parameters<Sandbox["spawn"]>[0];

/** Each prints nothing for a path that is missing. */
const STAT = `if [ -d "$1" ]; then echo directory 0; elif [ -f "$1" ]; then
  ls -Lnd -- "$1" | { read -r _ _ _ _ size _; echo file "$size"; }; elif [ -e "$1" ]; then echo other 0; fi`;
const LIST = String.raw`[ -e "$1" ] || exit 0; cd -P -- "$1" >/dev/null || exit; printf 'found\0'
for name in * .[!.]* ..?*; do
  if [ -L "$name" ]; then type=symlink; elif [ -d "$name" ]; then type=directory
  elif [ -f "$name" ]; then type=file; elif [ -e "$name" ]; then type=other; else continue; fi
  printf '%s/%s\0' "$type" "$name"
done`;

export function sandbox(session: Session): Sandbox {
  const script = async (text: string, path: string, signal?: AbortSignal) =>
    (await session.run(["sh", "-c", text, "sh", path], { signal })).check().stdout;
  const readBinaryFile: Sandbox["readBinaryFile"] = ({ path }) => session.readBytes(path).catch(nullIfMissing);

  async function spawn({ command, workingDirectory, env, abortSignal, stdin }: SpawnOptions) {
    abortSignal?.throwIfAborted();
    const job = await session.start(command, { cwd: workingDirectory, env, keep_stdin: stdin, max_output_bytes: 0 });
    const kill = () => job.stop();
    const abort = () => void kill().catch(() => {});
    if (abortSignal?.aborted) abort();
    abortSignal?.addEventListener("abort", abort, { once: true });
    const input = new WritableStream<Uint8Array>({
      write: async (chunk) => void (await job.send(chunk)),
      close: async () => void (await job.send("", { close: true })),
    });
    return {
      stdout: toStream(job.bytes("stdout")),
      stderr: toStream(job.bytes("stderr")),
      ...(stdin && { stdin: input }),
      wait: async () => ({ exitCode: (await job.wait({ signal: abortSignal })).status }),
      kill,
    };
  }

  return {
    description: `A runward sandbox. Commands start in ${session.workspace}, and reach only the hosts that are allowed.`,
    spawn: spawn as Sandbox["spawn"],
    async run({ command, workingDirectory, env, abortSignal, maxOutputLength }) {
      const { status, stdout, stderr } = await session.run(command, { cwd: workingDirectory, env, signal: abortSignal });
      const lengths = maxOutputLength && { stdoutLength: stdout.length, stderrLength: stderr.length };
      return { exitCode: status, stdout: stdout.slice(0, maxOutputLength), stderr: stderr.slice(0, maxOutputLength), ...lengths };
    },
    readBinaryFile,
    async readFile({ path }) {
      const chunks = session.readStream(path);
      const first = await chunks.next().catch(nullIfMissing);
      return first && toStream(chunks, first.done ? undefined : first.value);
    },
    async readTextFile({ path, encoding, startLine = 1, endLine }) {
      const bytes = await readBinaryFile({ path });
      const lines = bytes && Buffer.from(bytes).toString(encoding as BufferEncoding).split("\n");
      return lines && lines.slice(startLine - 1, endLine).join("\n");
    },
    writeFile: async ({ path, content }) => void (await session.write(path, Readable.fromWeb(content))),
    writeBinaryFile: async ({ path, content }) => void (await session.write(path, content)),
    writeTextFile: async ({ path, content, encoding }) =>
      void (await session.write(path, Buffer.from(content, encoding as BufferEncoding))),
    async stat({ path, abortSignal }) {
      const [type, size] = (await script(STAT, path, abortSignal)).split(" ");
      return type ? { type: type as "file" | "directory" | "other", size: Number(size) } : null;
    },
    async listDirectory({ path, abortSignal }) {
      const [found, ...entries] = (await script(LIST, path, abortSignal)).split("\0").slice(0, -1);
      return found ? entries.map((entry) => entry.split("/")).map(([type, name]) => ({ type, name }) as Entry) : null;
    },
    async deleteFile({ path, abortSignal }) {
      await script(`[ -L "$1" ] || [ ! -d "$1" ] || { echo "$1 is a directory" >&2; exit 1; }`, path, abortSignal);
      return (await session.delete(path).catch(nullIfMissing)) !== null;
    },
  };
}

function nullIfMissing(error: unknown): null {
  if (error instanceof NotFoundError) return null;
  throw error;
}

/** It asks for nothing until it is read. */
function toStream(chunks: AsyncGenerator<Uint8Array>, first?: Uint8Array): ReadableStream<Uint8Array> {
  return new ReadableStream<Uint8Array>(
    {
      start: (controller) => first && controller.enqueue(first),
      async pull(controller) {
        const next = await chunks.next();
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      },
      cancel: () => void chunks.return(undefined),
    },
    { highWaterMark: 0 },
  );
}
