"""Runs cases in the embedded shell, or in real bash inside runward's sandbox, where a stray line can do no harm.

Many cases share one job, since a job costs more than a case. A refusal ends its job, and a new job runs the rest.
"""

import errno
import json
import os
import re
import shlex
import shutil
import stat
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import httpx
from case import Case

BATCH_TIMEOUT_SECS = 45
MAX_BATCH_BYTES = 32 << 20
SETTINGS = "export LC_ALL=C TZ=UTC HOME=/home/user\nunset LANG\numask 022\n"
PRINT_END = r"printf '\0end of case %d\0' $?"
END = re.compile(rb"\0end of case (\d+)\0")

Tree = dict[str, tuple[int, bytes]]


@dataclass
class Outcome:
    stdout: bytes
    # None if the case ended its whole job, for which `message` gives the reason.
    exit_code: int | None
    message: str = ""
    files: Tree = field(default_factory=dict)


@contextmanager
def serving(binary: Path, top: Path, path: str) -> Iterator[httpx.Client]:
    """A server of its own, on which commands have `path` as their PATH."""
    state = top / "state"
    (top / "home").mkdir()
    env = {"PATH": path, "HOME": str(top / "home"), "RUNWARD_STATE_DIR": str(state)}
    subprocess.run(
        [binary, "run", "-c", "true"],
        env=env,
        cwd=top / "home",
        input=b"",
        capture_output=True,
        check=True,
    )
    try:
        url = json.loads((state / "server.json").read_text())["url"]
        headers = {
            "Authorization": "Bearer " + (state / "owner-token").read_text().strip()
        }
        with httpx.Client(
            base_url=f"{url}/api/v1", headers=headers, timeout=None, trust_env=False
        ) as api:
            yield api
    finally:
        subprocess.run(
            [binary, "shutdown", "--stop-jobs"],
            env=env,
            capture_output=True,
            check=False,
        )


def read_tree(top: Path) -> Tree:
    tree: Tree = {}
    for directory, directories, files in os.walk(top):
        for name in directories + files:
            path = Path(directory, name)
            mode = path.lstat().st_mode
            content = b""
            if stat.S_ISREG(mode):
                content = path.read_bytes()
            elif stat.S_ISLNK(mode):
                content = os.fsencode(path.readlink())
            tree[str(path.relative_to(top))] = (mode, content)
    return tree


class Side:
    def __init__(
        self,
        api: httpx.Client,
        action: Literal["exec", "run_shell"],
        workspace: Path,
        fixture: Path,
    ) -> None:
        self.api, self.action, self.workspace, self.fixture = (
            api,
            action,
            workspace,
            fixture,
        )
        workspace.mkdir()
        self.session = self._post(
            "/sessions", {"workspace": str(workspace), "track_changes": False}
        )["session_id"]

    def run(self, cases: Sequence[Case]) -> list[Outcome]:
        places = [
            str(index) if case.changes_files else "shared"
            for index, case in enumerate(cases)
        ]
        for place in set(places):
            # The name of the working directory is the same everywhere, and so is all that `..` holds.
            shutil.copytree(self.fixture, self.workspace / place / "top", symlinks=True)
        steps = [
            f'cd "$top"/{place}/top; unset OLDPWD; bash -c {shlex.quote(case.line)} </dev/null 2>/dev/null; {PRINT_END}\n'
            for place, case in zip(places, cases, strict=True)
        ]
        outcomes: list[Outcome] = []
        while len(outcomes) < len(cases):
            outcomes += self._run_steps(steps[len(outcomes) :])
        for place, outcome in zip(places, outcomes, strict=True):
            if place == "shared":
                continue
            try:
                outcome.files = read_tree(self.workspace / place)
            except (OSError, RecursionError) as error:
                # GNU's cp can copy a directory into itself until the path is too long.
                if isinstance(error, OSError) and error.errno != errno.ENAMETOOLONG:
                    raise
                outcome.exit_code, outcome.message = None, "a tree too deep to read"
        # shutil.rmtree cannot descend such a tree either.
        subprocess.run(["rm", "-rf", *set(places)], cwd=self.workspace, check=True)
        return outcomes

    def _run_steps(self, steps: Sequence[str]) -> list[Outcome]:
        script = f"top=${{PWD%/}}\n{SETTINGS}{''.join(steps)}"
        (self.workspace / "batch.sh").write_bytes(os.fsencode(script))
        request = {
            "command": "bash batch.sh",
            "timeout_secs": BATCH_TIMEOUT_SECS,
            "wait_secs": 2 * BATCH_TIMEOUT_SECS,
        }
        job = self._post(f"/sessions/{self.session}/{self.action}", request)
        if job["execution_state"] not in ("completed", "timed_out", "memory_limit"):
            raise RuntimeError(f"{self.action}: {job}")
        # A case that floods its job leaves a gap in the log, after which nothing is of use.
        log = self.api.get(
            f"/jobs/{job['job_id']}/stdout",
            headers={"Range": f"bytes=0-{MAX_BATCH_BYTES}"},
        )
        *ended, rest = END.split(
            b""
            if log.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE
            else log.raise_for_status().content
        )
        outcomes = [
            Outcome(stdout, int(code))
            for stdout, code in zip(ended[::2], ended[1::2], strict=True)
        ]
        if len(outcomes) < len(steps):
            message = (
                job.get("message", "")
                if job["execution_state"] == "completed"
                else job["execution_state"]
            )
            outcomes.append(Outcome(rest, None, message))
        return outcomes

    def _post(self, route: str, fields: object) -> Any:
        reply = self.api.post(route, json=fields)
        if reply.is_error:
            raise RuntimeError(f"{route}: {reply.text}")
        return reply.json()
