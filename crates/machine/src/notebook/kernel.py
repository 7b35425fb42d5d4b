"""Starts a Jupyter kernel and stays beside it in the background, running the cells that cell.py brings.

The two speak JSON lines on a socket, which a file in a private directory names with a token.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import json
import os
import queue
import secrets
import select
import socket
import sys
import time
from typing import Any

NO_IPYKERNEL = 86
START_SECS = 120
# A cell that ignores an interrupt for this long would block every later one.
INTERRUPT_SECS = 10
POLL_SECS = 0.05

START = "__import__('os').chdir({!r}); get_ipython().user_ns['_dh'][:] = [__import__('pathlib').Path.cwd()]"
ENTER = """
import os as _rw_os
_rw_before = _rw_os.getcwd(), {{name: _rw_os.environ.get(name) for name in {env!r}}}
_rw_os.environ.update({env!r})
_rw_os.chdir({cwd!r} or _rw_before[0])
"""
LEAVE = """
for _rw_name, _rw_value in _rw_before[1].items():
    _rw_os.environ.pop(_rw_name, None)
    _rw_os.environ.update({{}} if _rw_value is None else {{_rw_name: _rw_value}})
if {cwd!r}:
    _rw_os.chdir(_rw_before[0])
"""


class Cell:
    """One client's connection. It asks for an interrupt by closing its half."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.lines = connection.makefile("rb")
        self.interrupted_at: float | None = None

    def receive(self) -> Any:
        try:
            return json.loads(self.lines.readline())
        except (OSError, ValueError):
            return None

    def send(self, kind: str, value: Any = None) -> None:
        with contextlib.suppress(OSError):
            self.connection.sendall(
                json.dumps([kind, value], default=str).encode() + b"\n"
            )

    def has_spoken(self) -> bool:
        return self.interrupted_at is None and bool(
            select.select([self.connection], [], [], 0)[0]
        )


class Kernel:
    def __init__(self, directory: str, uses_tcp: bool, workspace: str) -> None:
        jupyter = importlib.import_module("jupyter_client")
        self.manager = jupyter.KernelManager(
            connection_file=os.path.join(directory, "connection.json")
        )
        if not uses_tcp:
            self.manager.transport, self.manager.ip = "ipc", "socket"
        # This very Python, whatever kernels are installed under other names.
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        specs = importlib.import_module("jupyter_client.kernelspec")
        self.manager._kernel_spec = specs.KernelSpec(
            argv=[*launch, "--HistoryManager.enabled=False"]
        )
        self.manager.start_kernel()
        self.last_cell: Cell | None = None
        self.client = self.manager.client()
        self.client.start_channels(hb=False)
        self.client.wait_for_ready(timeout=START_SECS)
        self.client.execute(START.format(workspace), silent=True)

    def run(self, cell: Cell, request: Any) -> bool:
        has_own_setting = request["cwd"] or request["env"]
        if has_own_setting:
            self.client.execute(ENTER.format(**request), silent=True)
        sent = self.client.execute(
            request["code"], allow_stdin=True, stop_on_error=False
        )
        finished = self.follow(cell, sent)
        if finished and has_own_setting:
            self.client.execute(LEAVE.format(**request), silent=True)
        if not finished:
            return False
        for payload in self.reply_to(sent).get("payload", []):
            if payload["source"] == "ask_exit":
                return False
            # The answer to `name?`.
            if payload["source"] == "page":
                cell.send("display_data", payload)
        cell.send("done")
        return True

    def reply_to(self, sent: str) -> Any:
        with contextlib.suppress(queue.Empty):
            while True:
                reply = self.client.get_shell_msg(timeout=1)
                if reply["parent_header"].get("msg_id") == sent:
                    return reply["content"]
        return {}

    def follow(self, cell: Cell, sent: str) -> bool:
        """Passes on what the cell does, and says whether the kernel lived to its end."""
        started = False
        while True:
            try:
                message = self.client.get_iopub_msg(timeout=POLL_SECS)
            except queue.Empty:
                if not self.manager.is_alive():
                    return False
                for question in waiting_messages(self.client.stdin_channel):
                    cell.send("input", question["content"]["prompt"])
            else:
                kind, content = message["msg_type"], message["content"]
                is_own = message["parent_header"].get("msg_id") == sent
                if is_own and kind == "status" and content["execution_state"] == "idle":
                    return True
                started = started or (is_own and kind == "execute_input")
                cell.send(kind, content)
            if started and cell.has_spoken():
                self.answer(cell)
            if (
                cell.interrupted_at
                and time.monotonic() - cell.interrupted_at > INTERRUPT_SECS
            ):
                return False

    def answer(self, cell: Cell) -> None:
        typed = cell.receive()
        if typed is None:
            cell.interrupted_at = time.monotonic()
            self.manager.interrupt_kernel()
        else:
            self.client.input(typed)

    def serve(self, listener: socket.socket, token: str) -> None:
        """Returns when the kernel has died."""
        listener.settimeout(0.5)
        while self.manager.is_alive():
            try:
                connection, _ = listener.accept()
            except OSError:
                continue
            if connection.family == socket.AF_INET:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.settimeout(INTERRUPT_SECS)
            cell = Cell(connection)
            request = cell.receive()
            is_ours = isinstance(request, dict) and secrets.compare_digest(
                str(request.get("token")).encode(), token.encode()
            )
            # One that gave up while it waited for the kernel must not run after all.
            if is_ours and not cell.has_spoken() and not self.run(cell, request):
                self.last_cell = cell
                return
            cell.lines.close()
            connection.close()


def waiting_messages(channel: Any) -> list[Any]:
    messages = []
    while channel.msg_ready():
        messages.append(channel.get_msg())
    return messages


def main(request: Any) -> None:
    if not importlib.util.find_spec("ipykernel"):
        sys.exit(NO_IPYKERNEL)
    directory, token = request["directory"], secrets.token_hex(16)
    os.makedirs(directory, mode=0o700, exist_ok=True)
    # A socket's path may be only about 100 bytes long, so each is named from here.
    workspace = os.getcwd()
    os.chdir(directory)
    with contextlib.suppress(FileNotFoundError):
        os.remove("cells")
    if request["uses_tcp"]:
        listener = socket.create_server(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    else:
        listener, port = socket.create_server("cells", family=socket.AF_UNIX), None
    with open("address", "w") as address:
        json.dump({"port": port, "token": token}, address)
    if os.fork():
        os._exit(0)
    # The kernel sends its output to the cell, and would repeat it here.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    kernel = Kernel(directory, request["uses_tcp"], workspace)
    try:
        kernel.serve(listener, token)
    finally:
        kernel.manager.shutdown_kernel(now=True)
        # Cells learn of the death from their sockets, so those close only as the job is about to.
        os._exit(1)
