// Requests that outlast a broken connection or a restart of the server.

import { setTimeout as sleep } from "node:timers/promises";

import { ConnectionLostError, RefusedError, RunwardError } from "./errors.js";
import { type Endpoint, find, hasEnded } from "./local.js";
import { REFUSALS } from "./refusals.js";
import type { ErrorBody } from "./types.js";

/** The longest that the server is asked to wait. */
export const WAIT_SECS = 60;
/** A server that is stopping answers 503 for a moment. One whose disk is full goes on doing so. */
const UNAVAILABLE_MS = 5000;
const GATEWAY_FAILURES = [502, 503, 504];
const UNDELIVERED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH", "UND_ERR_CONNECT_TIMEOUT"];

export interface Request {
  method: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  fields?: object;
  /** A function is called again for each attempt. */
  body?: Uint8Array | (() => AsyncIterable<Uint8Array>);
  headers?: Record<string, string>;
  /** It is then sent again only if it never arrived. */
  isUnsafe?: boolean;
  signal?: AbortSignal;
  /** Set once some attempt may have been carried out. */
  mayHaveActed?: boolean;
  /** Lowers the time for which it is sent again. */
  retryMs?: number;
}

export function refusal(body: ErrorBody): RefusedError {
  return new (REFUSALS[body.kind] ?? RefusedError)(body);
}

export class Connection {
  #endpoint: Endpoint;

  constructor(
    endpoint: Endpoint,
    private readonly retryMs: number,
    private readonly fetch: typeof globalThis.fetch,
  ) {
    this.#endpoint = endpoint;
  }

  call<T>(request: Request): Promise<T> {
    return this.send(request, (reply) => reply.json() as Promise<T>);
  }

  /** Yields a body's chunks, and null before it goes on from where `locate` then says. */
  async *stream(locate: () => Request, resumes = true): AsyncGenerator<Uint8Array | null> {
    for (;;) {
      const request = locate();
      const body = await this.send(request, async (reply) => reply.body ?? []);
      try {
        return yield* body;
      } catch (error) {
        request.signal?.throwIfAborted();
        if (!resumes) throw new ConnectionLostError(`the download broke off: ${describe(error)}`);
      }
      yield null;
      await sleep(50);
    }
  }

  async send<T>(request: Request, read: (reply: Response) => Promise<T>): Promise<T> {
    let firstFailure: number | undefined;
    for (let pause = 10; ; pause = Math.min(2 * pause, 500)) {
      const [endpoint, hadActed] = [this.#endpoint, request.mayHaveActed ?? false];
      let failure: RunwardError = new ConnectionLostError("the server has ended", hadActed);
      request.signal?.throwIfAborted();
      try {
        if (!hasEnded(endpoint)) {
          request.mayHaveActed = true;
          const reply = await this.#fetchOnce(endpoint, request);
          if (reply.ok) return await read(reply);
          failure = toError(reply.status, await reply.text());
          if (!GATEWAY_FAILURES.includes(reply.status) || request.isUnsafe) {
            request.mayHaveActed = hadActed;
            throw failure;
          }
        }
      } catch (error) {
        request.signal?.throwIfAborted();
        const cause = (error as Error).cause as { code?: string } | undefined;
        // Without a cause it is not the network's error.
        if (error instanceof RunwardError || !cause) throw error;
        if (cause instanceof RunwardError) throw cause;
        request.mayHaveActed = hadActed || !UNDELIVERED.includes(cause.code ?? "");
        failure = new ConnectionLostError(`no answer from ${endpoint.url}: ${describe(error)}`, request.mayHaveActed);
        if (request.mayHaveActed && request.isUnsafe) throw failure;
      }
      firstFailure ??= performance.now();
      const limit = Math.min(this.retryMs, request.retryMs ?? Infinity, failure instanceof RefusedError ? UNAVAILABLE_MS : Infinity);
      if (performance.now() - firstFailure >= limit) throw failure;
      await sleep(pause);
      // A server of ours would keep out the one that was started by hand.
      if (endpoint.pid) this.#endpoint = await find(endpoint.on_demand ?? false).catch(() => this.#endpoint);
    }
  }

  #fetchOnce({ url, token }: Endpoint, { method, path, fields, body, headers, signal }: Request): Promise<Response> {
    return (0, this.fetch)(`${url}/api/v1/${path}`, {
      method,
      headers: { authorization: `Bearer ${token}`, ...headers },
      body: fields ? JSON.stringify(fields) : typeof body === "function" ? body() : body,
      duplex: "half",
      // Otherwise fetch keeps a copy of a streamed body, in case it must follow one.
      redirect: "error",
      signal,
    });
  }
}

function toError(status: number, text: string): RunwardError {
  if (text.startsWith('{"type":"error"')) return refusal(JSON.parse(text) as ErrorBody);
  return new ConnectionLostError(`the answer ${status} is not runward's: ${text.slice(0, 200)}`, true);
}

function describe(error: unknown): string {
  return String((error as Error).cause ?? error);
}
