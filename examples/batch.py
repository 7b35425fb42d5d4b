"""Prepares a project once, and runs 20 tasks from its snapshot, on several runners.

    RUNWARD_TOKEN=... python3 batch.py URL RUNNER...

It prints a line of JSON for each task, with its test result and its patch.
"""

import json
import os
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Json = dict[str, Any]

URL, *RUNNERS = sys.argv[1:]
PREPARE = """
set -e
echo 'FACTOR = None' >scale.py
echo 'from scale import FACTOR; assert 21 * FACTOR == 42' >test_scale.py
git init -q && git add .
python3 -m venv --without-pip .venv && . .venv/bin/activate
"""


def call(method: str, path: str, **fields: Any) -> Json:
    request = urllib.request.Request(
        f"{URL}/api/v1/{path}",
        method=method,
        data=json.dumps(fields).encode() if fields else None,
        headers={"Authorization": f"Bearer {os.environ['RUNWARD_TOKEN']}"},
    )
    with urllib.request.urlopen(request) as response:
        reply: Json = json.load(response)
    return reply


def new_session(**fields: Any) -> str:
    return f"sessions/{call('POST', 'sessions', **fields)['session_id']}"


def run(session: str, command: str) -> Json:
    return call("POST", f"{session}/run_shell", command=command, wait_secs=120)


def prepare() -> str:
    # With `image="python:3.13"`, the project would have that image's tools.
    session = new_session(runner=RUNNERS[0])
    try:
        result = run(session, PREPARE)
        if result["exit_code"] != 0:
            sys.exit(result["stderr"])
        return str(call("POST", f"{session}/snapshots")["snapshot_id"])
    finally:
        call("DELETE", session)


def attempt(snapshot: str, task: int) -> Json:
    runner = RUNNERS[task % len(RUNNERS)]
    session = new_session(snapshot=snapshot, runner=runner, labels={"task": str(task)})
    try:
        # An agent would do its work here.
        run(session, f"echo 'FACTOR = {task}' >scale.py")
        test = run(session, "python test_scale.py")
        return {
            "task": task,
            "runner": runner,
            "passed": test["exit_code"] == 0,
            "cpu_ms": test["cpu_ms"],
            "patch": run(session, "git diff")["stdout"],
        }
    finally:
        call("DELETE", session)


def main() -> None:
    snapshot = prepare()
    with ThreadPoolExecutor(max_workers=8) as pool:
        for result in pool.map(lambda task: attempt(snapshot, task), range(20)):
            print(json.dumps(result))
    call("DELETE", f"snapshots/{snapshot}")


if __name__ == "__main__":
    main()
