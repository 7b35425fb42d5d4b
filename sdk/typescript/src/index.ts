/**
 * Run commands in runward's sandboxed sessions, each at most once.
 *
 *     await using session = await (await connect()).session();
 *     console.log((await session.run("echo hi")).stdout);
 */
export { Client, connect, type ConnectOptions } from "./client.js";
export * from "./errors.js";
export { Job } from "./job.js";
export * from "./refusals.js";
export { Result } from "./result.js";
export { Session, type Command, type StartOptions } from "./session.js";
export type * from "./types.js";
