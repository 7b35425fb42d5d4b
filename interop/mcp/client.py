"""Uses runward through the official Python SDK, and exits non-zero on a wrong result.

client.py stdio PROGRAM [ARG...]
client.py http URL                  with the token in RUNWARD_TOKEN
"""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any, Literal

from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth
from mcp.types import CallToolResult, ElicitResult, TextContent

Mode = Literal["auto", "legacy"]

# The newest revision, and the newest that starts with `initialize`.
REVISIONS: dict[Mode, str] = {"auto": "2026-07-28", "legacy": "2025-11-25"}


async def approve_once(context: object, params: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"decision": "once"})


def connect(mode: Mode, transport: str, target: str, *args: str) -> Client:
    if transport == "http":
        return Client(target, mode=mode, auth=BearerAuth(os.environ["RUNWARD_TOKEN"]))
    server = StdioServerParameters(
        command=target, args=list(args), env=dict(os.environ)
    )
    return Client(server, mode=mode, elicitation_callback=approve_once)


def structure(result: CallToolResult) -> dict[str, Any]:
    assert isinstance(result.structured_content, dict), result
    return result.structured_content


async def check_listing(client: Client) -> None:
    names = {tool.name for tool in (await client.list_tools()).tools}
    assert {"run_shell", "run_process", "observe_jobs", "stop_job"} <= names, names


async def check_results(client: Client) -> None:
    failed = await client.call_tool("run_shell", {"command": "echo hi; exit 3"})
    assert not failed.is_error, failed
    assert structure(failed)["stdout"] == "hi\n", failed
    assert structure(failed)["exit_code"] == 3, failed
    [block] = failed.content
    assert isinstance(block, TextContent) and block.text.endswith("\nhi\n"), block

    refused = await client.call_tool("run_shell", {"comand": "echo hi"})
    assert refused.is_error, refused
    assert structure(refused)["kind"] == "invalid_arguments", refused


async def check_handoff(client: Client) -> None:
    arguments = {"executable": "sort", "keep_stdin": True, "wait_secs": 0}
    job_id = structure(await client.call_tool("run_process", arguments))["job_id"]
    await client.call_tool(
        "send_input", {"job_id": job_id, "input": "b\na\n", "close": True}
    )
    observed = await client.call_tool(
        "observe_jobs", {"jobs": [{"job_id": job_id}], "until": "exit"}
    )
    [job] = structure(observed)["jobs"]
    assert (job["execution_state"], job["stdout"]) == ("completed", "a\nb\n"), job


async def check_progress(client: Client) -> None:
    """The command ends only once a notification has quoted its output."""
    gate = f"gate-{client.protocol_version}"

    async def on_progress(
        progress: float, total: float | None, message: str | None
    ) -> None:
        if message and message.endswith(": step one"):
            await asyncio.to_thread(Path(gate).touch)

    command = f"echo step one; until [ -e {gate} ]; do sleep 0.05; done"
    result = await client.call_tool(
        "run_shell", {"command": command}, progress_callback=on_progress
    )
    assert structure(result)["exit_code"] == 0, result


async def check_approval(client: Client, transport: str) -> None:
    """Over HTTP this is the agent's token, which cannot approve."""
    result = structure(await client.call_tool("run_shell", {"command": "rm -rf d"}))
    if transport == "stdio":
        assert result["exit_code"] == 0, result
    else:
        assert result["kind"] == "approval_required", result


async def main() -> None:
    for mode, revision in REVISIONS.items():
        async with connect(mode, *sys.argv[1:]) as client:
            assert client.protocol_version == revision, client.protocol_version
            await check_listing(client)
            await check_results(client)
            await check_handoff(client)
            await check_progress(client)
            await check_approval(client, sys.argv[1])
    print("passed")


if __name__ == "__main__":
    asyncio.run(main())
