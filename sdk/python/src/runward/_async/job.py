"""A command that has been accepted."""

import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Literal

from .._errors import OutputCutError, RefusedError
from .._refusals import NotFoundError
from .._result import Result, raise_unless_ran
from ..types import OutputEvent, ShellOutput
from .connection import WAIT_SECS, AsyncConnection, Delivery

MAX_OUTPUT_BYTES = 64 << 20
INPUT_PIECE_BYTES = 1 << 20
OPEN_STATES = ("queued", "running")


class AsyncJob:
    """It goes on whatever becomes of this object, until it ends or its session does."""

    def __init__(self, connection: AsyncConnection, job_id: str, view: dict[str, Any]) -> None:
        self.id = job_id
        self._connection = connection
        self._view = view
        self._sent_bytes = 0

    async def wait(self, timeout: float | None = None) -> Result:
        """Raises `TimeoutError` if it still runs after `timeout` seconds. It is not stopped."""
        job = await self._observe({"until": "exit"}, timeout)
        return Result(job, "max_output_bytes" in self._view)

    async def wait_for(self, pattern: str, timeout: float | None = None) -> ShellOutput:
        """Waits until its output matches a regular expression. Raises `EOFError` if it cannot."""
        return await self._observe({"pattern": pattern}, timeout)

    async def stream(self) -> AsyncGenerator[OutputEvent, None]:
        """Yields its text from the start until it exits, with nothing repeated or skipped."""
        path, headers, pending = f"jobs/{self.id}/events", dict[str, str](), b""
        while True:
            async with aclosing(self._connection.stream(lambda: (path, headers))) as chunks:
                async for chunk in chunks:
                    *events, pending = (pending + chunk if chunk is not None else b"").split(
                        b"\n\n"
                    )
                    for event in events:
                        lines = (line.partition(b":") for line in event.split(b"\n"))
                        parts = {name: value.removeprefix(b" ") for name, _, value in lines}
                        if parts.get(b"event") == b"end":
                            raise_unless_ran(json.loads(parts[b"data"]))
                            return
                        if parts.get(b"event") == b"output":
                            output: OutputEvent = json.loads(parts[b"data"])
                            if output.get("truncated"):
                                raise OutputCutError(
                                    f"some output of {self.id} is no longer stored"
                                )
                            yield output
                        if b"id" in parts:
                            headers["last-event-id"] = parts[b"id"].decode()

    async def iter_bytes(
        self, stream: Literal["stdout", "stderr"] = "stdout"
    ) -> AsyncGenerator[bytes, None]:
        """Yields one stream's raw bytes from the start until the command exits."""
        path, offset = f"jobs/{self.id}/{stream}?follow=exit&offset=", 0
        try:
            async with aclosing(self._connection.stream(lambda: (f"{path}{offset}", {}))) as chunks:
                async for chunk in chunks:
                    if chunk:
                        offset += len(chunk)
                        yield chunk
        except NotFoundError as gap:
            raise OutputCutError(gap.body["message"]) from gap
        raise_unless_ran(await self._follow_up("GET", f"jobs/{self.id}?max_output_bytes=0"))

    async def send(self, data: str | bytes = b"", *, close: bool = False) -> bool:
        """Feeds a job that has `keep_stdin` or `pty`. Returns whether it still reads."""
        data = data.encode() if isinstance(data, str) else data
        for start in range(0, len(data) or 1, INPUT_PIECE_BYTES):
            piece = data[start : start + INPUT_PIECE_BYTES]
            closes = json.dumps(close and start + len(piece) == len(data))
            path = f"jobs/{self.id}/stdin?offset={self._sent_bytes}&close={closes}"
            reply = await self._follow_up("POST", path, body=piece, is_long=True)
            self._sent_bytes += len(piece)
            if not reply["open"]:
                return False
        return True

    async def interrupt(self) -> None:
        fields = {"job_id": self.id, "interrupt": True, "wait_secs": 0}
        await self._connection.call("POST", "send_input", fields, is_safe=False)

    async def stop(self) -> None:
        """Ends it and every process that it started."""
        await self._connection.call("POST", "stop_job", {"job_id": self.id})

    async def _follow_up(self, method: str, path: str, fields: object = None, **how: Any) -> Any:
        """If this loses the server, the command has still been accepted."""
        return await self._connection.call(method, path, fields, delivery=Delivery(True), **how)

    async def _observe(self, condition: dict[str, str], timeout: float | None) -> ShellOutput:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        fields = {"jobs": [{"job_id": self.id}], "max_output_bytes": MAX_OUTPUT_BYTES, **self._view}
        while True:
            fields["wait_secs"] = max(0, min(WAIT_SECS, deadline - time.monotonic()))
            reply = await self._follow_up("POST", "observe_jobs", fields | condition)
            job, reason = reply["jobs"][0], reply["wake_reason"]
            if job["type"] == "error":
                raise RefusedError.of(job)
            observed: ShellOutput = job
            raise_unless_ran(observed)
            if reason == "exit" and "pattern" in condition:
                raise EOFError(f"{self.id} has ended, and its output does not match")
            if reason != "timeout":
                return observed
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{self.id} is still {observed['execution_state']}")
