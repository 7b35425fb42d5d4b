import { CommandError, NotStartedError, OutcomeUnknownError, OutputCutError } from "./errors.js";
import type { ChangedPath, ExecutionState, ShellOutput } from "./types.js";

export function throwUnlessRan(job: ShellOutput): ShellOutput {
  if (job.execution_state === "outcome_unknown") throw new OutcomeUnknownError(job);
  if (job.execution_state === "not_started") throw new NotStartedError(job);
  return job;
}

/** How a command ended. */
export class Result {
  readonly jobId: string;
  readonly state: ExecutionState;
  /** Null if it timed out, was stopped, or its shell was killed. */
  readonly exitCode: number | null;
  /** The exit code as a shell gives it: 128 plus the number, for a signal. */
  readonly status: number;
  readonly timedOut: boolean;
  readonly truncated: boolean;
  /** The first 50. `Session.changes` has them all. */
  readonly changes: ChangedPath[];
  /** A cell's values and plots. */
  readonly results: Record<string, unknown>[];
  readonly #acceptsCut: boolean;

  constructor(
    /** The server's whole answer. */
    readonly details: ShellOutput,
    acceptsCut: boolean,
  ) {
    throwUnlessRan(details);
    this.jobId = details.job_id;
    this.state = details.execution_state;
    this.exitCode = details.exit_code;
    this.status = details.exit_code ?? 128 + (details.signal ?? 9);
    this.timedOut = this.state === "timed_out";
    this.truncated = details.truncated;
    this.changes = details.changes ?? [];
    this.results = details.results ?? [];
    this.#acceptsCut = acceptsCut;
  }

  /** Throws `OutputCutError` if output is missing, unless you gave `max_output_bytes`. */
  get stdout(): string {
    return this.#whole().stdout;
  }

  get stderr(): string {
    return this.#whole().stderr;
  }

  check(): this {
    if (this.exitCode !== 0) throw new CommandError(this.details);
    return this;
  }

  #whole(): ShellOutput {
    if (!this.truncated || this.#acceptsCut) return this.details;
    const advice = "Stream it, or give `max_output_bytes` to accept its start and its end.";
    throw new OutputCutError(`the output of ${this.jobId} is not whole. ${advice}`);
  }
}
