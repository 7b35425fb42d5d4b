import { randomUUID } from "node:crypto";

import { Connection, type Request } from "./connection.js";
import { find } from "./local.js";
import { Session, unlessNotFound } from "./session.js";
import type * as api from "./types.js";

export interface ConnectOptions {
  /** For how long a call is sent again while the server cannot be reached. The default is 60. */
  retry_secs?: number;
  /** For a proxy, or certificates of your own. */
  fetch?: typeof fetch;
}

/** With no `url`, it is your own server, which is started if need be, and you are its owner. */
export async function connect(url?: string, token?: string, options: ConnectOptions = {}): Promise<Client> {
  if ((url === undefined) !== (token === undefined)) throw new TypeError("give both `url` and `token`, or neither");
  if (url === "") throw new TypeError("`url` is empty");
  if (token !== undefined && !/^[!-~]+$/.test(token.trim())) throw new TypeError("`token` must be one word of ASCII");
  const endpoint = url && token ? { url: new URL(url).href.replace(/\/+$/, ""), token: token.trim() } : await find(true);
  return new Client(new Connection(endpoint, (options.retry_secs ?? 60) * 1000, options.fetch ?? fetch));
}

/** A server: its sessions, images, snapshots and approvals. */
export class Client {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Makes a session, with a scratch workspace unless you name one. */
  async session(options: api.SessionOptions = {}): Promise<Session> {
    // A name makes a resend return the first session. One on a runner cannot have a name.
    const isUnsafe = Boolean(options.runner ?? options.pool);
    const fields = { client: "typescript", ...options, name: options.name ?? (isUnsafe ? undefined : randomUUID()) };
    return new Session(this.#connection, await this.#connection.call({ method: "POST", path: "sessions", fields, isUnsafe }));
  }

  /** A session that exists. */
  async attach(sessionId: string): Promise<Session> {
    return new Session(this.#connection, await this.#call("GET", `sessions/${encodeURIComponent(sessionId)}`));
  }

  async sessions(label?: string): Promise<api.SessionInfo[]> {
    const query = label === undefined ? "" : `?label=${encodeURIComponent(label)}`;
    return (await this.#call<api.SessionList>("GET", `sessions${query}`)).sessions;
  }

  async snapshots(): Promise<api.SnapshotInfo[]> {
    return (await this.#call<api.SnapshotList>("GET", "snapshots")).snapshots;
  }

  /** One that is already gone is no error. */
  async deleteSnapshot(snapshotId: string): Promise<void> {
    await this.#call("DELETE", `snapshots/${encodeURIComponent(snapshotId)}`).catch(unlessNotFound);
  }

  images(): Promise<api.ImageList> {
    return this.#call("GET", "images");
  }

  pullImage(image: string): Promise<api.ImageInfo> {
    return this.#connection.call({ method: "POST", path: "images", fields: { image } });
  }

  /** The questions that wait for the owner. */
  async approvals(): Promise<api.Approval[]> {
    return (await this.#call<api.ApprovalList>("GET", "approvals")).approvals;
  }

  /** After a yes, run the command again. */
  async answer(approvalId: string, decision: api.Answer = "once"): Promise<void> {
    const path = `approvals/${encodeURIComponent(approvalId)}`;
    await this.#connection.call({ method: "POST", path, fields: { decision }, isUnsafe: true });
  }

  #call<T>(method: Request["method"], path: string): Promise<T> {
    return this.#connection.call({ method, path });
  }
}
