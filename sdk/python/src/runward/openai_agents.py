"""A shell for the OpenAI Agents SDK: `ShellTool(executor=RunwardShell(session))`."""

from agents import ShellCallOutcome, ShellCommandOutput, ShellCommandRequest, ShellResult

from . import AsyncSession, NotStartedError, RefusedError


class RunwardShell:
    def __init__(
        self, session: AsyncSession, *, timeout: float = 600, max_output_bytes: int = 32 << 10
    ) -> None:
        self._session = session
        self._timeout = timeout
        self._max_output_bytes = max_output_bytes

    async def __call__(self, request: ShellCommandRequest) -> ShellResult:
        action, outputs = request.data.action, []
        for command in action.commands:
            try:
                result = await self._session.run(
                    command,
                    timeout=action.timeout_ms / 1000 if action.timeout_ms else self._timeout,
                    output="clean",
                    # The text then says what was left out.
                    max_output_bytes=action.max_output_length or self._max_output_bytes,
                )
            except (RefusedError, NotStartedError) as error:
                outputs.append(
                    ShellCommandOutput("", str(error), ShellCallOutcome("exit", 126), command)
                )
                break
            outcome = (
                ShellCallOutcome("timeout")
                if result.timed_out
                else ShellCallOutcome("exit", result.status)
            )
            stderr = result.stderr + (result.details.get("message") or "")
            outputs.append(ShellCommandOutput(result.stdout, stderr, outcome, command))
            if result.timed_out:
                break
        return ShellResult(outputs)
