"""A sandbox for Inspect: `Task(sandbox="runward")`, or `sandbox=("runward", "python:3.13")`."""

import os
from contextlib import aclosing
from typing import Any, Literal, cast, overload

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUserUnsupportedError,
    sandboxenv,
)
from pydantic import BaseModel, ConfigDict

from . import AsyncClient, AsyncSession, NotStartedError, RefusedError, connect_async
from ._files import as_os_errors
from .types import SessionOptions


class RunwardConfig(BaseModel):
    """Any other field of a new session may be given too, such as `pool`."""

    model_config = ConfigDict(frozen=True, extra="allow")

    image: str | None = None
    snapshot: str | None = None
    allow_hosts: tuple[str, ...] = ()


@sandboxenv(name="runward")
class RunwardSandbox(SandboxEnvironment):
    """One session for each sample. `RUNWARD_URL` and `RUNWARD_TOKEN` name another server."""

    def __init__(self, client: AsyncClient, session: AsyncSession) -> None:
        super().__init__()
        self.client = client
        self.session = session

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return RunwardConfig(**config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        options = config.model_dump() if isinstance(config, BaseModel) else {"image": config}
        url = os.environ.get("RUNWARD_URL")
        client = await connect_async(url, url and os.environ["RUNWARD_TOKEN"])
        try:
            session = await client.session(**cast(SessionOptions, {"client": "inspect", **options}))
        except BaseException:
            await client.aclose()
            raise
        return {"default": cls(client, session)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            sandbox = environment.as_type(RunwardSandbox)
            async with sandbox.client:
                await sandbox.session.aclose()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        """It ignores `timeout_retry`, since a command never runs twice."""
        await self._check_user(user)
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        try:
            result = await self.session.run(
                cmd,
                input=input,
                cwd=cwd or ".",
                env=env or {},
                timeout=timeout,
                max_output_bytes=min(limit, 64 << 20),
            )
        except NotStartedError as error:
            if "Permission denied" in str(error):
                raise PermissionError(str(error)) from error
            return ExecResult(False, 127, "", str(error))
        except RefusedError as error:
            if error.kind not in ("approval_required", "policy_denied"):
                raise
            raise PermissionError(str(error)) from error
        if result.timed_out:
            problem = f"Command timed out after {timeout} seconds"
            raise SandboxTimeoutError(problem, result.stdout + result.stderr, reason="command")
        if result.truncated:
            limit_text = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR
            raise OutputLimitExceededError(limit_text, result.stdout + result.stderr)
        return ExecResult(result.status == 0, result.status, result.stdout, result.stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        await self._check_user(user)
        with as_os_errors(file):
            await self.session.write(file, contents)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        await self._check_user(user)
        content = bytearray()
        with as_os_errors(file):
            async with aclosing(self.session.iter_bytes(file)) as chunks:
                async for chunk in chunks:
                    content += chunk
                    if len(content) > SandboxEnvironmentLimits.MAX_READ_FILE_SIZE:
                        raise OutputLimitExceededError(
                            SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None
                        )
        return content.decode() if text else bytes(content)

    async def _check_user(self, user: str | None) -> None:
        if (
            user is not None
            and user not in (await self.session.run("id -u; id -un")).stdout.split()
        ):
            raise SandboxUserUnsupportedError(
                f"a runward session has one user, which is not {user!r}"
            )
