import { type Connection, refusal, WAIT_SECS } from "./connection.js";
import { OutputCutError, RunwardError } from "./errors.js";
import { NotFoundError } from "./refusals.js";
import { Result, throwUnlessRan } from "./result.js";
import type { JobsObserved, OutputEvent, RunOptions, ShellOutput, Stream } from "./types.js";

export const MAX_OUTPUT_BYTES = 64 << 20;
export const INPUT_PIECE_BYTES = 1 << 20;

/** If a request about a job loses the server, the command has still been accepted. */
const ACCEPTED = { mayHaveActed: true };

type View = Pick<RunOptions, "output" | "max_output_bytes">;

/** A signal ends the wait, and not the job. */
interface Waiting {
  signal?: AbortSignal;
}

/** A command that has been accepted. It goes on until it ends or its session does. */
export class Job {
  readonly #connection: Connection;
  readonly #view: View;
  #sentBytes = 0;
  #lastInput: Promise<unknown> = Promise.resolve();

  constructor(
    connection: Connection,
    readonly id: string,
    { output, max_output_bytes }: View,
  ) {
    this.#connection = connection;
    this.#view = { output, max_output_bytes };
  }

  async wait({ signal }: Waiting = {}): Promise<Result> {
    return new Result(await this.#observe({ until: "exit" }, signal), this.#view.max_output_bytes !== undefined);
  }

  /** Waits until its output matches a regular expression, and throws if it cannot. */
  waitFor(pattern: string, { signal }: Waiting = {}): Promise<ShellOutput> {
    return this.#observe({ pattern }, signal);
  }

  /** Yields its text from the start until it exits, with nothing repeated or skipped. */
  async *stream({ signal }: Waiting = {}): AsyncGenerator<OutputEvent> {
    const headers: Record<string, string> = {};
    const locate = () => ({ method: "GET" as const, path: `jobs/${this.id}/events`, headers, signal, ...ACCEPTED });
    for (;;) {
      let [decoder, pending] = [new TextDecoder(), ""];
      for await (const chunk of this.#connection.stream(locate)) {
        if (!chunk) [decoder, pending] = [new TextDecoder(), ""];
        const events = (pending + decoder.decode(chunk ?? undefined, { stream: true })).split("\n\n");
        pending = events.pop() ?? "";
        for (const lines of events.map((event) => event.split("\n"))) {
          const [name, data = "", id] = ["event: ", "data: ", "id: "].map((start) =>
            lines.find((line) => line.startsWith(start))?.slice(start.length),
          );
          if (name === "end") return void throwUnlessRan(JSON.parse(data) as ShellOutput);
          if (name === "output") {
            const output = JSON.parse(data) as OutputEvent;
            if (output.truncated) throw new OutputCutError(`some output of ${this.id} is no longer stored`);
            yield output;
          }
          if (id) headers["last-event-id"] = id;
        }
      }
    }
  }

  /** Yields one stream's raw bytes from the start until the command exits. */
  async *bytes(stream: Stream = "stdout", { signal }: Waiting = {}): AsyncGenerator<Uint8Array> {
    let offset = 0;
    const path = `jobs/${this.id}/${stream}?follow=exit&offset=`;
    const locate = () => ({ method: "GET" as const, path: `${path}${offset}`, signal, ...ACCEPTED });
    try {
      for await (const chunk of this.#connection.stream(locate)) {
        offset += chunk?.length ?? 0;
        if (chunk) yield chunk;
      }
    } catch (error) {
      throw error instanceof NotFoundError ? new OutputCutError(error.body.message) : error;
    }
    throwUnlessRan(await this.#connection.call({ method: "GET", path: `jobs/${this.id}?max_output_bytes=0`, ...ACCEPTED }));
  }

  /** Feeds a job that has `keep_stdin` or `pty`, in the order of the calls. Says whether it still reads. */
  send(data: string | Uint8Array, { close = false, signal }: Waiting & { close?: boolean } = {}): Promise<boolean> {
    const sent = this.#lastInput.then(() => this.#feed(toBytes(data), close, signal));
    this.#lastInput = sent.catch(() => {});
    return sent;
  }

  async interrupt(): Promise<void> {
    const fields = { job_id: this.id, interrupt: true, wait_secs: 0 };
    await this.#connection.call({ method: "POST", path: "send_input", fields, isUnsafe: true });
  }

  /** Ends it and every process that it started. */
  async stop(): Promise<void> {
    await this.#connection.call({ method: "POST", path: "stop_job", fields: { job_id: this.id } });
  }

  async #feed(bytes: Uint8Array, close: boolean, signal?: AbortSignal): Promise<boolean> {
    for (let start = 0; start < (bytes.length || 1); start += INPUT_PIECE_BYTES) {
      const body = bytes.subarray(start, start + INPUT_PIECE_BYTES);
      const path = `jobs/${this.id}/stdin?offset=${this.#sentBytes}&close=${close && start + body.length === bytes.length}`;
      const { open } = await this.#connection.call<{ open: boolean }>({ method: "POST", path, body, signal, ...ACCEPTED });
      this.#sentBytes += body.length;
      if (!open) return false;
    }
    return true;
  }

  async #observe(condition: { until: "exit" } | { pattern: string }, signal?: AbortSignal): Promise<ShellOutput> {
    const { output, max_output_bytes = MAX_OUTPUT_BYTES } = this.#view;
    const fields = { jobs: [{ job_id: this.id }], wait_secs: WAIT_SECS, output, max_output_bytes, ...condition };
    for (;;) {
      const request = { method: "POST" as const, path: "observe_jobs", fields, signal, ...ACCEPTED };
      const reply = await this.#connection.call<JobsObserved>(request);
      const [job] = reply.jobs;
      if ("kind" in job) throw refusal(job);
      throwUnlessRan(job);
      if (reply.wake_reason === "exit" && "pattern" in condition) {
        throw new RunwardError(`${this.id} has ended, and its output does not match`);
      }
      if (reply.wake_reason !== "timeout") return job;
    }
  }
}

export function toBytes(data: string | Uint8Array): Uint8Array {
  return typeof data === "string" ? new TextEncoder().encode(data) : data;
}
