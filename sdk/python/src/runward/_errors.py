"""What can go wrong. `_refusals` has a subclass of `RefusedError` for each kind."""

from typing import ClassVar

from .types import ErrorBody, ShellOutput


class RunwardError(Exception):
    """The base of all of this library's exceptions."""


class RefusedError(RunwardError):
    """The server's answer was an error."""

    _by_kind: ClassVar[dict[str, type["RefusedError"]]] = {}

    def __init_subclass__(cls, kind: str = "") -> None:
        cls._by_kind[kind] = cls

    def __init__(self, body: ErrorBody) -> None:
        super().__init__(body)
        self.body = body
        self.kind = body["kind"]
        self.approval_id = body.get("approval_id")

    def __str__(self) -> str:
        return f"{self.body['message']}\n{self.body['suggestion']}"

    @classmethod
    def of(cls, body: ErrorBody) -> "RefusedError":
        return cls._by_kind.get(body["kind"], cls)(body)


class ConnectionLostError(RunwardError):
    """No server answered in time. With `may_have_acted`, the call may have been carried out."""

    def __init__(self, message: str, may_have_acted: bool = False) -> None:
        super().__init__(message)
        self.may_have_acted = may_have_acted


class OutputCutError(RunwardError):
    """Some of the output is missing."""


class _JobError(RunwardError):
    def __init__(self, job: ShellOutput) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        job = self.job
        ending = job["execution_state"] if job["exit_code"] is None else f"exit {job['exit_code']}"
        return f"{job['job_id']}: {ending}: {job.get('message') or job['stderr'][-2000:]}"


class OutcomeUnknownError(_JobError):
    """The command may have run, and its result is lost. It is never sent again."""


class NotStartedError(_JobError):
    """The command never ran, as when its program is missing."""


class CommandError(_JobError):
    """From `Result.check`: the command did not exit with 0."""
