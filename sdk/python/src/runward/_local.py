"""Finds the user's own server, and starts it if need be."""

import json
import os
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from ._errors import ConnectionLostError


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: str
    token: str
    pid: int | None = None
    on_demand: bool = False

    def has_ended(self) -> bool:
        """A dead server's port may be somebody else's by now, who must not get the token."""
        if self.pid is None or os.name == "nt":
            return False
        try:
            os.kill(self.pid, 0)
        except OSError:
            return True
        return False


def find(may_start: bool) -> Endpoint:
    # A wheel puts the binary beside Python's scripts, which need not be on the PATH.
    schemes = [sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")]
    places = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    program = shutil.which("runward", path=os.pathsep.join([*places, *os.get_exec_path()]))
    if program is None:
        return _from_state_directory()
    command = [program, "endpoint", *([] if may_start else ["--no-start"])]
    found = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if found.returncode != 0:
        raise ConnectionLostError(found.stderr.decode(errors="replace").strip())
    return Endpoint(**json.loads(found.stdout))


def _from_state_directory() -> Endpoint:
    states = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    state = Path(os.environ.get("RUNWARD_STATE_DIR") or states / "runward")
    absent = ConnectionLostError("no server runs, and the program `runward` is not installed")
    try:
        server = json.loads((state / "server.json").read_bytes())
        token = (state / "owner-token").read_text().strip()
    except OSError:
        raise absent from None
    endpoint = Endpoint(server.get("local_url") or server["url"], token, server["pid"])
    if endpoint.has_ended():
        raise absent
    return endpoint
