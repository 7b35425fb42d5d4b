"""Runs one cell in the kernel that kernel.py keeps, as an ordinary command: streams, an exit code and a report."""

from __future__ import annotations

import json
import os
import re
import signal
import socket
import sys
from typing import Any

REPORT_DESCRIPTOR = 188
MAX_RESULTS_BYTES = 8 << 20
END_OF_INPUT = "\x04"
COLOUR = re.compile("\x1b\\[[0-9;]*m")
KERNEL_DIED = (
    "The kernel died, and its variables are lost. The next cell starts a new one."
)


class Report:
    def __init__(self) -> None:
        self.results: list[Any] = []
        self.notes: list[str] = []
        self.size = 0

    def add(self, bundle: Any) -> None:
        size = len(json.dumps(bundle))
        if self.size + size <= MAX_RESULTS_BYTES:
            self.results.append(bundle)
            self.size += size
        elif not self.notes:
            self.notes.append(f"Results past {MAX_RESULTS_BYTES} bytes were dropped.")

    def write(self) -> None:
        with os.fdopen(REPORT_DESCRIPTOR, "w") as file:
            json.dump({"results": self.results, "notes": self.notes}, file)


def write(descriptor: int, text: str) -> None:
    stream = sys.stdout if descriptor == 1 else sys.stderr
    stream.buffer.write(text.encode(errors="replace"))
    stream.flush()


def run(request: Any, report: Report) -> int | None:
    """Returns the exit code, or None if the kernel went away first."""
    with open(os.path.join(request["directory"], "address")) as file:
        address = json.load(file)
    if address["port"]:
        connection = socket.create_connection(("127.0.0.1", address["port"]))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    else:
        os.chdir(request["directory"])
        connection = socket.socket(socket.AF_UNIX)
        connection.connect("cells")
    interrupted = False

    def send(value: Any) -> None:
        connection.sendall(json.dumps(value).encode() + b"\n")

    def interrupt(*_: Any) -> None:
        nonlocal interrupted
        interrupted = True
        connection.shutdown(socket.SHUT_WR)

    env = {name: os.environ[name] for name in request["env_names"]}
    send(
        {
            "token": address["token"],
            "code": request["code"],
            "cwd": request["cwd"],
            "env": env,
        }
    )
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, interrupt)
    exit_code = 0
    for line in connection.makefile("rb"):
        kind, content = json.loads(line)
        if kind == "stream":
            write(1 if content["name"] == "stdout" else 2, content["text"])
        elif kind in ("execute_result", "display_data", "update_display_data"):
            report.add(content["data"])
        elif kind == "error":
            write(2, COLOUR.sub("", "\n".join(content["traceback"])) + "\n")
            exit_code = 1
        elif kind == "input":
            write(1, content)
            typed = sys.stdin.readline()
            send(typed.rstrip("\n") if typed else END_OF_INPUT)
        elif kind == "done":
            return exit_code
    return 1 if interrupted else None


def main(request: Any) -> None:
    report = Report()
    try:
        exit_code = run(request, report)
    except (OSError, ValueError):
        exit_code = None
    if exit_code is None:
        report.notes.append(KERNEL_DIED)
    report.write()
    sys.exit(1 if exit_code is None else exit_code)
