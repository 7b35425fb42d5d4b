// What can go wrong. refusals.ts has a subclass of RefusedError for each kind.

import type { ErrorBody, ErrorKind, ShellOutput } from "./types.js";

export class RunwardError extends Error {
  override name = this.constructor.name;
}

/** The server's answer was an error. */
export class RefusedError extends RunwardError {
  readonly kind: ErrorKind;
  readonly approvalId: string | undefined;

  constructor(readonly body: ErrorBody) {
    super(`${body.message}\n${body.suggestion}`);
    this.kind = body.kind;
    this.approvalId = body.approval_id ?? undefined;
  }
}

/** No server answered in time. */
export class ConnectionLostError extends RunwardError {
  constructor(
    message: string,
    /** The call may have been carried out. */
    readonly mayHaveActed = false,
  ) {
    super(message);
  }
}

/** Some of the output is missing. */
export class OutputCutError extends RunwardError {}

export class JobError extends RunwardError {
  constructor(readonly job: ShellOutput) {
    const ending = job.exit_code === null ? job.execution_state : `exit ${job.exit_code}`;
    super(`${job.job_id}: ${ending}: ${job.message ?? job.stderr.slice(-2000)}`);
  }
}

/** The command may have run, and its result is lost. It is never sent again. */
export class OutcomeUnknownError extends JobError {}

/** The command never ran, as when its program is missing. */
export class NotStartedError extends JobError {}

/** From `Result.check`: the command did not exit with 0. */
export class CommandError extends JobError {}
