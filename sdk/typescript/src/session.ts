import { randomUUID } from "node:crypto";

import { type Connection, type Request, WAIT_SECS } from "./connection.js";
import { ConnectionLostError, NotStartedError, RunwardError } from "./errors.js";
import { INPUT_PIECE_BYTES, Job, MAX_OUTPUT_BYTES, toBytes } from "./job.js";
import { NotFoundError } from "./refusals.js";
import { Result, throwUnlessRan } from "./result.js";
import { pack, unpack } from "./tar.js";
import type * as api from "./types.js";

/** A shell line, or a program with its arguments. */
export type Command = string | readonly string[];

export interface StartOptions extends api.RunOptions {
  /** It is ended after this long. By default it may take a week. */
  timeout_secs?: number;
}

interface Attending {
  input?: string | Uint8Array;
  /** Stops the command. */
  signal?: AbortSignal;
}

const MAX_TIMEOUT_SECS = 7 * 24 * 3600;
/** One who has given a command up does not wait long for a server that is away. */
const CLEAN_UP_MS = 2000;

/** A workspace and an environment. `close`, or the end of `await using`, ends its processes and its scratch files. */
export class Session implements AsyncDisposable {
  readonly id: string;
  readonly workspace: string;
  readonly #connection: Connection;

  constructor(
    connection: Connection,
    readonly info: api.SessionInfo,
  ) {
    this.id = info.session_id;
    this.workspace = info.workspace;
    this.#connection = connection;
  }

  async close(): Promise<void> {
    await this.#connection.call({ method: "DELETE", path: `sessions/${this.id}` }).catch(unlessNotFound);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Runs a command to its end. */
  run(command: Command, { input, signal, ...options }: StartOptions & Attending = {}): Promise<Result> {
    return this.#run(...work(command, options), { input, signal });
  }

  /** Runs Python in a notebook kernel, which keeps its variables. */
  cell(code: string, { signal, ...options }: { kernel_id?: string; timeout_secs?: number; signal?: AbortSignal } = {}) {
    return this.#run("ipython", jobFields({ code, ...options }), { signal });
  }

  /** Returns as soon as the command is accepted. */
  async start(command: Command, options: StartOptions = {}): Promise<Job> {
    const [action, fields] = work(command, options);
    const accepted = await this.#act<api.ShellOutput>(action, { ...fields, wait_secs: 0, max_output_bytes: 0 });
    return new Job(this.#connection, throwUnlessRan(accepted).job_id, options);
  }

  /** Yields a command's text as it comes. Leaving early stops it, and failing throws. */
  async *stream(
    command: Command,
    { signal, ...options }: StartOptions & { signal?: AbortSignal } = {},
  ): AsyncGenerator<api.OutputEvent> {
    signal?.throwIfAborted();
    const job = await this.start(command, { ...options, max_output_bytes: 4096 });
    let isOver = false;
    try {
      yield* job.stream({ signal });
      isOver = true;
    } finally {
      if (!isOver) await this.#abandon(job.id);
    }
    (await job.wait()).check();
  }

  readBytes(path: string): Promise<Uint8Array> {
    const read = async (reply: Response) => new Uint8Array(await reply.arrayBuffer());
    return this.#connection.send({ method: "GET", path: this.#at("files", path) }, read);
  }

  async readText(path: string): Promise<string> {
    return Buffer.from(await this.readBytes(path)).toString();
  }

  readStream(path: string): AsyncGenerator<Uint8Array> {
    return this.#download(this.#at("files", path));
  }

  /** The file appears whole or not at all. Missing directories are made. A stream cannot be sent again. */
  write(path: string, content: string | Uint8Array | AsyncIterable<Uint8Array>): Promise<api.FileWritten> {
    let tries = 0;
    const once = (stream: AsyncIterable<Uint8Array>) => () => {
      if (tries++) throw new ConnectionLostError("the upload broke off, and its source cannot be read again", true);
      return withOwnErrors(stream);
    };
    const body = typeof content === "string" || content instanceof Uint8Array ? toBytes(content) : once(content);
    return this.#connection.call({ method: "PUT", path: this.#at("files", path), body });
  }

  /** Takes `path`, `old_text` and `new_text`, or a unified `diff`. */
  edit(edit: api.EditOptions): Promise<api.EditApplied> {
    return this.#act("edit_file", keyed(edit));
  }

  /** Removes a file, a link or an empty directory. */
  async delete(path: string): Promise<void> {
    const request: Request = { method: "DELETE", path: this.#at("files", path) };
    await this.#connection.call(request).catch((error: unknown) => {
      // An earlier attempt may have removed it.
      if (!request.mayHaveActed) throw error;
      unlessNotFound(error);
    });
  }

  listFiles(path = ".", glob?: string): Promise<api.FileList> {
    return this.#act("list_files", { path, glob });
  }

  /** Copies what a local directory holds into the workspace, or into `path`. It needs `tar`. */
  upload(directory: string, path = ""): Promise<api.FileWritten> {
    return this.#connection.call({ method: "PUT", path: this.#at("tar", path), body: () => pack(directory) });
  }

  /** Copies what the workspace, or `path`, holds into a local directory. It needs `tar`. */
  download(directory: string, path = ""): Promise<void> {
    return unpack(this.#download(this.#at("tar", path)), directory);
  }

  /** What the session changed, or with `id` or `since` some of its actions. */
  changes(which: api.ChangesOptions = {}): Promise<api.ChangeList> {
    return this.#act("list_changes", which);
  }

  undo(which: api.UndoOptions): Promise<api.Undone> {
    return this.#act("undo", keyed(which));
  }

  /** Returns the id to give a new session as `snapshot`. */
  async snapshot(): Promise<string> {
    const request: Request = { method: "POST", path: `sessions/${this.id}/snapshots`, isUnsafe: true };
    return (await this.#connection.call<api.SnapshotInfo>(request)).snapshot_id;
  }

  /** Opens a host to the session's commands. Only the owner may. */
  async allow(host: string): Promise<void> {
    await this.#act("allow", { host });
  }

  async #run(action: string, given: StartOptions, { input, signal }: Attending): Promise<Result> {
    const isInline = typeof input === "string" && input.length <= INPUT_PIECE_BYTES && !given.pty;
    const feeding = isInline ? { stdin: input } : input === undefined ? {} : { keep_stdin: true, wait_secs: 0 };
    const max_output_bytes = given.max_output_bytes ?? MAX_OUTPUT_BYTES;
    const fields = { wait_secs: WAIT_SECS, ...given, max_output_bytes, ...feeding };
    for (;;) {
      const request: Request = { method: "POST", path: `sessions/${this.id}/${action}`, fields, signal };
      let job: Job | undefined;
      try {
        const first = await this.#connection.call<api.ShellOutput>(request);
        const isOver = !["queued", "running"].includes(first.execution_state);
        if (isOver) return new Result(first, given.max_output_bytes !== undefined);
        job = new Job(this.#connection, first.job_id, given);
        if (input !== undefined && !isInline) await job.send(input, { close: true, signal });
        return await job.wait({ signal });
      } catch (error) {
        // The server restarted while it was queued, and has given its key back.
        if (error instanceof NotStartedError && error.job.failure_kind === "interrupted") continue;
        if (!(error instanceof RunwardError) && request.mayHaveActed) await this.#abandon(job?.id ?? request);
        throw error;
      }
    }
  }

  /** Stops a job, given its id or the request whose reply has not come. */
  async #abandon(job: string | Request): Promise<void> {
    const post = (path: string, fields: object) =>
      this.#connection.call<api.ShellOutput>({ method: "POST", path, fields, retryMs: CLEAN_UP_MS });
    try {
      const job_id = typeof job === "string" ? job : (await post(job.path, { ...job.fields, wait_secs: 0 })).job_id;
      await post("stop_job", { job_id });
    } catch (failure) {
      process.emitWarning(`a command that was given up may still run: ${String(failure)}`);
    }
  }

  #act<T>(action: string, fields: object): Promise<T> {
    return this.#connection.call({ method: "POST", path: `sessions/${this.id}/${action}`, fields });
  }

  #at(route: string, path: string): string {
    // A bare dot would be dropped from the URL.
    const encoded = encodeURIComponent([".", ".."].includes(path) ? `${path}/` : path);
    return `sessions/${this.id}/${route}${encoded && "/"}${encoded}`;
  }

  async *#download(path: string): AsyncGenerator<Uint8Array> {
    for await (const chunk of this.#connection.stream(() => ({ method: "GET", path }), false)) if (chunk) yield chunk;
  }
}

export function unlessNotFound(error: unknown): void {
  if (!(error instanceof NotFoundError)) throw error;
}

/** `fetch` would report a source that cannot be read as a broken connection. */
async function* withOwnErrors(source: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  try {
    yield* source;
  } catch (cause) {
    throw new RunwardError(`cannot read what is to be written: ${String(cause)}`, { cause });
  }
}

function work(command: Command, options: StartOptions): [string, StartOptions] {
  if (typeof command === "string") return ["run_shell", jobFields({ ...options, command })];
  return ["run_process", jobFields({ ...options, executable: command[0], args: command.slice(1) })];
}

function jobFields<T extends StartOptions>(fields: T): T & StartOptions {
  return keyed({ ...fields, timeout_secs: fields.timeout_secs ?? MAX_TIMEOUT_SECS });
}

function keyed<T extends { idempotency_key?: string }>(fields: T): T {
  return { ...fields, idempotency_key: fields.idempotency_key ?? randomUUID() };
}
