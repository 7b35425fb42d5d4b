"""A workspace and an environment, with its commands and files."""

import os
import tarfile
import tempfile
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import IO, Any, Self, Unpack, cast
from urllib.parse import quote

from .. import types
from .._errors import ConnectionLostError, NotStartedError, RunwardError
from .._refusals import NotFoundError
from .._result import Result, raise_unless_ran
from .._waiting_async import offload, shielded
from .connection import WAIT_SECS, AsyncConnection, Body, Delivery
from .job import INPUT_PIECE_BYTES, MAX_OUTPUT_BYTES, OPEN_STATES, AsyncJob

Command = str | Sequence[str]
LocalPath = str | os.PathLike[str]

MAX_TIMEOUT_SECS = 7 * 24 * 3600
CHUNK_BYTES = 256 << 10


class AsyncSession:
    """Leaving its `with` block ends it, with all of its processes and its scratch files."""

    def __init__(self, connection: AsyncConnection, info: types.SessionInfo) -> None:
        self.info = info
        self.id = info["session_id"]
        self.workspace = info["workspace"]
        self._connection = connection
        self._path = f"sessions/{self.id}"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        with shielded(), suppress(NotFoundError):
            await self._connection.call("DELETE", self._path)

    async def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        timeout: float | None = None,
        **options: Unpack[types.RunOptions],
    ) -> Result:
        """Runs a shell line, or a program with its arguments, to its end.

        After `timeout` seconds it is ended, and so it is if the call is cancelled.
        """
        return await self._run(*_work(command, timeout, options), input)

    async def cell(
        self, code: str, *, kernel: str | None = None, timeout: float | None = None
    ) -> Result:
        """Runs Python in a notebook kernel, which keeps its variables."""
        return await self._run(
            "ipython", _fields(timeout, {"code": code, "kernel_id": kernel}), None
        )

    async def start(
        self, command: Command, *, timeout: float | None = None, **options: Unpack[types.RunOptions]
    ) -> AsyncJob:
        """Returns as soon as the command is accepted."""
        action, fields = _work(command, timeout, options)
        request, delivery = fields | {"wait_secs": 0, "max_output_bytes": 0}, Delivery()
        try:
            accepted = await self._submit(action, request, delivery)
        except BaseException as error:
            if delivery.may_have_acted and not isinstance(error, RunwardError):
                await self._abandon(error, (action, request))
            raise
        raise_unless_ran(accepted)
        return self._job(accepted, fields)

    async def stream(
        self, command: Command, *, timeout: float | None = None, **options: Unpack[types.RunOptions]
    ) -> AsyncGenerator[types.OutputEvent, None]:
        """Yields a command's text as it comes. Closing the generator stops it, and failing raises."""
        options["max_output_bytes"] = 4096
        job = await self.start(command, timeout=timeout, **options)
        try:
            async with aclosing(job.stream()) as events:
                async for event in events:
                    yield event
        except BaseException as error:
            await self._abandon(error, job.id)
            raise
        (await job.wait()).check()

    async def read_bytes(self, path: str) -> bytes:
        file = self._at("files", path)
        return (await self._connection.send("GET", file, b"", {}, True, True, Delivery())).content

    async def read_text(self, path: str) -> str:
        return (await self.read_bytes(path)).decode()

    async def iter_bytes(self, path: str) -> AsyncGenerator[bytes, None]:
        async with aclosing(self._download(self._at("files", path))) as chunks:
            async for chunk in chunks:
                yield chunk

    async def write(self, path: str, content: str | bytes | IO[bytes]) -> types.FileWritten:
        """The file appears whole or not at all. Missing directories are made."""
        content = content.encode() if isinstance(content, str) else content
        return await self._upload(self._at("files", path), content)

    async def edit(self, **edit: Unpack[types.EditOptions]) -> types.EditApplied:
        """Takes `path`, `old_text` and `new_text`, or a unified `diff`."""
        return cast(types.EditApplied, await self._act("edit_file", _keyed(edit)))

    async def delete(self, path: str) -> None:
        """Removes a file, a link or an empty directory."""
        delivery = Delivery()
        try:
            await self._connection.call("DELETE", self._at("files", path), delivery=delivery)
        except NotFoundError:
            # An earlier attempt may have removed it.
            if not delivery.may_have_acted:
                raise

    async def list_files(self, path: str = ".", glob: str | None = None) -> types.FileList:
        return cast(types.FileList, await self._act("list_files", {"path": path, "glob": glob}))

    async def upload(self, directory: LocalPath, path: str = "") -> types.FileWritten:
        """Copies what a local directory holds into the workspace, or into `path`."""
        with tempfile.TemporaryFile() as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                await offload(lambda: archive.add(os.path.realpath(directory), "."))
            file.seek(0)
            return await self._upload(self._at("tar", path), file)

    async def download(self, directory: LocalPath, path: str = "") -> None:
        """Copies what the workspace, or `path`, holds into a local directory, and never outside it."""
        with tempfile.TemporaryFile() as file:
            async for chunk in self._download(self._at("tar", path)):
                file.write(chunk)
            file.seek(0)
            os.makedirs(directory, exist_ok=True)
            await offload(lambda: _extract(file, directory))

    async def changes(self, **which: Unpack[types.ChangesOptions]) -> types.ChangeList:
        """What the session changed, or with `id` or `since` some of its actions."""
        return cast(types.ChangeList, await self._act("list_changes", which))

    async def undo(self, **which: Unpack[types.UndoOptions]) -> types.Undone:
        return cast(types.Undone, await self._act("undo", _keyed(which)))

    async def snapshot(self) -> str:
        """Returns the id to give a new session as `snapshot`."""
        path = f"{self._path}/snapshots"
        taken = await self._connection.call("POST", path, is_safe=False, is_long=True)
        return str(taken["snapshot_id"])

    async def allow(self, host: str) -> None:
        """Opens a host to the session's commands. Only the owner may."""
        await self._act("allow", {"host": host})

    async def _run(self, action: str, fields: dict[str, Any], input: str | bytes | None) -> Result:
        request = {"wait_secs": WAIT_SECS, "max_output_bytes": MAX_OUTPUT_BYTES, **fields}
        if isinstance(input, str) and len(input) <= INPUT_PIECE_BYTES and not fields.get("pty"):
            request["stdin"], input = input, None
        elif input is not None:
            request |= {"keep_stdin": True, "wait_secs": 0}
        while True:
            try:
                return await self._attend(action, request, fields, input)
            except NotStartedError as error:
                # The server restarted while it was queued, and has given its key back.
                if error.job.get("failure_kind") != "interrupted":
                    raise

    async def _attend(
        self,
        action: str,
        request: dict[str, Any],
        fields: dict[str, Any],
        input: str | bytes | None,
    ) -> Result:
        delivery, job = Delivery(), None
        try:
            first = await self._submit(action, request, delivery)
            if first["execution_state"] not in OPEN_STATES:
                return Result(first, "max_output_bytes" in fields)
            job = self._job(first, fields)
            if input is not None:
                await job.send(input, close=True)
            return await job.wait()
        except BaseException as error:
            if delivery.may_have_acted and not isinstance(error, RunwardError):
                await self._abandon(error, job.id if job else (action, request))
            raise

    async def _abandon(self, error: BaseException, job: str | tuple[str, dict[str, Any]]) -> None:
        """Stops a job, given its id or the request whose reply has not come."""
        clean_up = self._connection.clean_up
        with shielded():
            try:
                if not isinstance(job, str):
                    path, request = f"{self._path}/{job[0]}", job[1] | {"wait_secs": 0}
                    job = (await clean_up("POST", path, request))["job_id"]
                await clean_up("POST", "stop_job", {"job_id": job})
            except RunwardError as failure:
                error.add_note(f"The command may still run: {failure}")

    async def _submit(self, action: str, request: object, delivery: Delivery) -> types.ShellOutput:
        path = f"{self._path}/{action}"
        return cast(
            types.ShellOutput, await self._connection.call("POST", path, request, delivery=delivery)
        )

    def _job(self, job: types.ShellOutput, fields: Mapping[str, Any]) -> AsyncJob:
        view = {name: fields[name] for name in ("output", "max_output_bytes") if name in fields}
        return AsyncJob(self._connection, job["job_id"], view)

    async def _act(self, action: str, fields: object) -> Any:
        return await self._connection.call("POST", f"{self._path}/{action}", fields)

    def _at(self, route: str, path: str) -> str:
        # A bare dot would be dropped from the URL.
        encoded = quote(f"{path}/" if path in (".", "..") else path, safe="")
        return f"{self._path}/{route}/{encoded}".rstrip("/")

    async def _download(self, path: str) -> AsyncGenerator[bytes, None]:
        async with aclosing(self._connection.stream(lambda: (path, {}), resumes=False)) as chunks:
            async for chunk in chunks:
                yield chunk or b""

    async def _upload(self, path: str, content: bytes | IO[bytes]) -> types.FileWritten:
        body = content if isinstance(content, bytes) else _chunks(content)
        return cast(
            types.FileWritten, await self._connection.call("PUT", path, body=body, is_long=True)
        )


def _extract(file: IO[bytes], directory: LocalPath) -> None:
    def replace_links(member: tarfile.TarInfo, root: str) -> tarfile.TarInfo | None:
        # An earlier download may have left a link here, which the filter would follow.
        target = Path(root, member.name)
        is_inside = target.parent.resolve().is_relative_to(Path(root).resolve())
        if is_inside and target != Path(root) and target.is_symlink():
            target.unlink()
        return tarfile.tar_filter(member, root)

    try:
        with tarfile.open(fileobj=file) as archive:
            archive.extractall(directory, filter=replace_links)
    except tarfile.TarError as error:
        raise RunwardError(f"cannot unpack into {directory}: {error}") from error


def _chunks(file: IO[bytes]) -> Body:
    start, tries = file.tell() if file.seekable() else None, 0

    async def read() -> AsyncIterator[bytes]:
        nonlocal tries
        if start is not None:
            file.seek(start)
        elif tries:
            raise ConnectionLostError(
                "the upload broke off, and its source cannot be read again", True
            )
        tries += 1
        while chunk := await offload(lambda: file.read(CHUNK_BYTES)):
            yield chunk

    return read


def _work(
    command: Command, timeout: float | None, options: Mapping[str, object]
) -> tuple[str, dict[str, Any]]:
    if isinstance(command, str):
        return "run_shell", _fields(timeout, {"command": command, **options})
    program, *args = command
    return "run_process", _fields(timeout, {"executable": program, "args": args, **options})


def _fields(timeout: float | None, fields: Mapping[str, object]) -> dict[str, Any]:
    return _keyed({"timeout_secs": MAX_TIMEOUT_SECS if timeout is None else timeout, **fields})


def _keyed(fields: Mapping[str, object]) -> dict[str, Any]:
    given = {name: value for name, value in fields.items() if value is not None}
    return {"idempotency_key": uuid.uuid4().hex, **given}
