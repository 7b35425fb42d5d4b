"""A job that is over."""

from typing import Any, Literal, Self

from ._errors import CommandError, NotStartedError, OutcomeUnknownError, OutputCutError
from .types import ChangedPath, ShellOutput


def raise_unless_ran(job: ShellOutput) -> None:
    if job["execution_state"] == "outcome_unknown":
        raise OutcomeUnknownError(job)
    if job["execution_state"] == "not_started":
        raise NotStartedError(job)


class Result:
    """How a command ended. `details` is the server's whole answer."""

    def __init__(self, details: ShellOutput, accepts_cut: bool) -> None:
        raise_unless_ran(details)
        self.details = details
        self.job_id = details["job_id"]
        self.state = details["execution_state"]
        self.exit_code = details["exit_code"]
        """`None` if it timed out, was stopped, or its shell was killed."""
        self.timed_out = self.state == "timed_out"
        self.truncated = details["truncated"]
        self.changes: list[ChangedPath] = details.get("changes", [])
        """The first 50. `Session.changes` has them all."""
        self.results: list[dict[str, Any]] = details.get("results", [])
        """A cell's values and plots."""
        self._accepts_cut = accepts_cut

    def __repr__(self) -> str:
        return f"<Result {self.job_id} {self.state} exit_code={self.exit_code}>"

    @property
    def stdout(self) -> str:
        """Raises `OutputCutError` if output is missing, unless you gave `max_output_bytes`."""
        return self._whole("stdout")

    @property
    def stderr(self) -> str:
        return self._whole("stderr")

    @property
    def status(self) -> int:
        """The exit code as a shell gives it: 128 plus the number, for a signal."""
        if self.exit_code is None:
            return 128 + (self.details.get("signal") or 9)
        return self.exit_code

    def check(self) -> Self:
        if self.exit_code != 0:
            raise CommandError(self.details)
        return self

    def _whole(self, stream: Literal["stdout", "stderr"]) -> str:
        if self.truncated and not self._accepts_cut:
            raise OutputCutError(
                f"the output of {self.job_id} is not whole. Stream it, or give "
                "`max_output_bytes` to accept its start and its end."
            )
        return self.details[stream]
