"""A workspace for pydantic-ai: `agent.run(prompt, workspace=RunwardWorkspace())`."""

import errno
import os
import posixpath
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Unpack

import anyio
from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)

from . import AsyncClient, AsyncSession, NotFoundError, NotStartedError, connect_async
from ._files import as_os_errors
from .types import SessionOptions

OUTPUT_LIMIT = 64 << 20
# For each path: `d`, the size of a regular file or `-`, and then the path.
DESCRIBE = r"""for f do
    if [ -d "$f" ]; then k=d; elif [ -f "$f" ]; then k=$(ls -Lnd "$f" | { read -r _ _ _ _ n _; echo "$n"; })
    elif [ -e "$f" ] || [ -L "$f" ]; then k=-; else continue; fi
    printf '%s %s\0' "$k" "$f"
done"""


class RunwardWorkspace:
    """Makes its session at its first use, or attaches to the one that `ref` names."""

    def __init__(
        self,
        server: AsyncClient | None = None,
        ref: WorkspaceRef | None = None,
        **options: Unpack[SessionOptions],
    ) -> None:
        self.ref = ref
        self._client = server
        self._options = options
        self._opened: AsyncSession | None = None
        self._opening = anyio.Lock()

    async def destroy(self) -> None:
        async with self._session() as session:
            await session.aclose()

    async def working_dir(self) -> str:
        async with self._session() as session:
            return session.workspace

    async def run(
        self,
        command: str | Sequence[str],
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if shell != isinstance(command, str):
            raise TypeError("give a string with shell=True, or else a list of arguments")
        if timeout is not None and not 0 < timeout < float("inf"):
            raise ValueError("timeout must be a positive finite number or None")
        async with self._session() as session:
            try:
                result = await session.run(
                    command, env=dict(env or {}), timeout=timeout, discard_exports=True
                )
            except NotStartedError as error:
                return CommandResult(exit_code=127, stdout="", stderr=str(error))
        stdout, stderr = result.details["stdout"], result.details["stderr"]
        if result.timed_out:
            raise WorkspaceTimeoutError("the command timed out", stdout=stdout, stderr=stderr)
        if result.truncated:
            raise WorkspaceOutputLimitError(
                "the output is not whole", limit=OUTPUT_LIMIT, stdout=stdout, stderr=stderr
            )
        if result.state == "stopped":
            # Its session may be on its way out, and then a new command is refused.
            await self.run(["true"])
        return CommandResult(exit_code=result.status, stdout=stdout, stderr=stderr)

    async def read_bytes(self, path: str) -> bytes:
        with as_os_errors(path):
            async with self._session() as session:
                return await session.read_bytes(path)

    async def write_bytes(self, path: str, data: bytes) -> None:
        with as_os_errors(path):
            async with self._session() as session:
                await session.write(path, data)

    async def exists(self, path: str) -> bool:
        return (await self.run(["test", "-e", path])).exit_code == 0

    async def stat(self, path: str) -> FileEntry:
        for entry in await self._describe('[ -e "$1" ] || exit 0', path):
            return entry
        raise _error(errno.ENOENT, path)

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        if not (await self.stat(path)).is_dir:
            raise _error(errno.ENOTDIR, path)
        every = '[ -r "$1/" ] || exit 1; set -- "$1"/* "$1"/.[!.]* "$1"/..?*'
        return sorted(await self._describe(every, path.rstrip("/")), key=lambda entry: entry.name)

    async def make_dir(self, path: str) -> None:
        if (await self.run(["mkdir", "-p", path])).exit_code != 0:
            above = path
            while not await self.exists(above):
                above = posixpath.dirname(above)
            if (await self.stat(above)).is_dir:
                raise _error(errno.EACCES, path)
            raise _error(errno.EEXIST if above == path else errno.ENOTDIR, path)

    async def remove(self, path: str) -> None:
        if f"{await self.working_dir()}/".startswith(f"{posixpath.normpath(path).rstrip('/')}/"):
            raise ValueError("the working directory and those above it cannot be removed")
        if not await self._describe(":", path):
            raise _error(errno.ENOENT, path)
        if (await self.run(["rm", "-rf", path])).exit_code != 0:
            raise _error(errno.EACCES, path)

    async def _describe(self, first: str, path: str) -> list[FileEntry]:
        listed = await self.run(["sh", "-c", f"{first}\n{DESCRIBE}", "sh", path])
        if listed.exit_code != 0:
            raise _error(errno.EACCES, path)
        return [
            FileEntry(
                name=posixpath.basename(name),
                path=name,
                is_dir=kind == "d",
                size=int(kind) if kind.isdigit() else None,
            )
            for kind, name in (line.split(" ", 1) for line in listed.stdout.split("\0")[:-1])
        ]

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[AsyncSession]:
        async with self._opening:
            # A cancelled caller must not lose the session that it has made.
            with anyio.CancelScope(shield=True):
                client = self._client = self._client or await connect_async()
                if self.ref is None:
                    self._opened = await client.session(**self._options)
                    self.ref = WorkspaceRef(provider="runward", id=self._opened.id)
                session_id = self.ref.id
        try:
            self._opened = self._opened or await client.attach(session_id)
            yield self._opened
        except NotFoundError:
            try:
                await client.attach(session_id)
            except NotFoundError as gone:
                raise WorkspaceUnavailableError(str(gone)) from gone
            raise


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)
