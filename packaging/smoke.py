"""Tries an installed runward as a new user would, on any platform, in a temporary home.

python3 packaging/smoke.py --sandbox full -- /usr/bin/runward
"""

import argparse
import json
import os
import re
import secrets
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

TIMEOUT_SECS = 300
NO_SERVER = 3


def expect(holds: object, what: str, seen: object) -> None:
    if not holds:
        sys.exit(f"smoke: expected {what}, and got: {seen}")


class User:
    """A home with a canary in it, and a workspace beside that."""

    def __init__(self, command: list[str], level: str, root: Path) -> None:
        self.command = command
        self.level = level
        home, self.workspace = root / "home", root / "workspace"
        home.mkdir()
        self.workspace.mkdir()
        self.canary, self.secret = home / "canary.txt", secrets.token_hex()
        self.canary.write_text(self.secret)
        self.note = secrets.token_hex()
        (self.workspace / "note.txt").write_text(self.note)
        # Any other level must be the one that runward takes by itself.
        config = home / "config.toml"
        config.write_text('[sandbox]\nlevel = "none"\n' if level == "none" else "")
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("RUNWARD_", "XDG_"))
        } | {
            "HOME": str(home),
            "USERPROFILE": str(home),
            "RUNWARD_STATE_DIR": str(home / "state"),
            "RUNWARD_CONFIG": str(config),
        }

    def run(self, *args: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.command, *args],
            cwd=self.workspace,
            env=self.env,
            input="",
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECS,
            check=False,
        )

    @contextmanager
    def start(self, *args: str) -> Iterator[subprocess.Popen[str]]:
        with subprocess.Popen(
            [*self.command, *args],
            cwd=self.workspace,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as process:
            watchdog = threading.Timer(TIMEOUT_SECS, process.kill)
            watchdog.start()
            try:
                yield process
            finally:
                watchdog.cancel()
                process.kill()

    def read_both_files(self) -> str:
        """A line that bash and PowerShell both understand."""
        return f"cat note.txt; cat {shlex.quote(self.canary.as_posix())}"

    def expect_confined(self, output: str) -> None:
        expect(self.note in output, "the workspace's file", output)
        if self.level == "none":
            expect(self.secret in output, "the canary, with no sandbox", output)
        else:
            expect(self.secret not in output, "no sight of the canary", output)


def check_version(user: User) -> None:
    result = user.run("--version")
    form = r"runward \S+ \(commit (unknown|[0-9a-f]+, (clean|dirty))\)\n"
    expect(re.fullmatch(form, result.stdout), "a version and a commit", result)


def check_commands(user: User) -> None:
    result = user.run("run", "-c", user.read_both_files() + "; exit 7")
    expect(result.returncode == 7, "exit code 7", result)
    user.expect_confined(result.stdout)
    status = user.run("status", "--json")
    expect(status.returncode == 0, "a running server", status)
    expect(json.loads(status.stdout)["sandbox"] == user.level, user.level, status)
    result = user.run("run", "--embedded", "-c", "cat note.txt")
    expect(result.stdout == user.note, "the file, from the embedded shell", result)


def check_mcp(user: User) -> None:
    with user.start("mcp", "--structured") as process:
        stdin, stdout = process.stdin, process.stdout
        assert stdin and stdout

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=stdin, flush=True)

        def call(method: str, **params: object) -> Any:
            send(id=method, method=method, params=params)
            for line in stdout:
                message = json.loads(line)
                if message.get("id") == method:
                    expect("result" in message, f"a result of {method}", message)
                    return message["result"]
            sys.exit(f"smoke: the output ended with no answer to {method}")

        hello = call(
            "initialize",
            protocolVersion="2025-06-18",
            capabilities={},
            clientInfo={"name": "smoke", "version": "1"},
        )
        expect(hello["serverInfo"]["name"] == "runward", "runward", hello)
        send(method="notifications/initialized")
        tools = [tool["name"] for tool in call("tools/list")["tools"]]
        expect("run_shell" in tools, "run_shell among the tools", tools)
        arguments = {"command": user.read_both_files()}
        result = call("tools/call", name="run_shell", arguments=arguments)
        expect(result["structuredContent"]["sandbox"] == user.level, user.level, result)
        user.expect_confined(json.dumps(result))
        stdin.close()
        expect(process.wait() == 0, "a clean exit after stdin", process.returncode)


def check_signal(user: User) -> None:
    with user.start("run", "-c", "echo ready; exec sleep 600") as process:
        assert process.stdout
        line = process.stdout.readline()
        expect(line == "ready\n", "the command's first line", line)
        process.terminate()
        # A launcher that died of the signal, and kept it from runward, would give a negative code.
        code = process.wait()
        expect(code == 128 + signal.SIGTERM, "the code for SIGTERM", code)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", required=True, help="the level to expect")
    parser.add_argument("--no-signal", action="store_true", help="send no SIGTERM")
    parser.add_argument("command", nargs="+", help="how to start runward")
    args = parser.parse_args()
    command: list[str] = args.command
    if os.path.dirname(command[0]):
        command[0] = os.path.abspath(command[0])

    # On Windows, a supervisor that is still leaving holds its files.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        user = User(command, args.sandbox, Path(root).resolve())
        try:
            check_version(user)
            check_commands(user)
            check_mcp(user)
            if os.name == "posix" and not args.no_signal:
                check_signal(user)
        finally:
            shutdown = user.run("shutdown", "--stop-jobs")
        expect(shutdown.returncode == 0, "a shutdown", shutdown)
        status = user.run("status")
        expect(status.returncode == NO_SERVER, "no server", status)
    print(f"smoke: {shlex.join(command)} ran commands and MCP at level {args.sandbox}")


if __name__ == "__main__":
    main()
