"""Fixes a failing test through runward's HTTP API: read, edit, test, commit.

    runward serve --state-dir ~/runward-state --workspace EMPTY_DIRECTORY
    python3 fix_test.py ~/runward-state

It first puts a small project with a bug into the workspace. One step needs the
owner's approval, which it asks you for.
"""

import json
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROJECT = {
    "mean.py": "def mean(values):\n    return sum(values) // len(values)\n",
    "test_mean.py": "from mean import mean\n\nassert mean([1, 2]) == 1.5\n",
    "scratch/notes.txt": "Why is the mean too low?\n",
}
AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Example"), ("EMAIL", "agent@example.com"))
}


class Api:
    def __init__(self, state: Path, token_file: str) -> None:
        self.url = json.loads((state / "server.json").read_text())["url"]
        self.token = (state / token_file).read_text().strip()
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, path: str, body: Json | None = None) -> Json:
        """POSTs `body`, or GETs without one. A refusal is JSON too."""
        request = urllib.request.Request(
            f"{self.url}/api/v1/{path}",
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {self.token}"},
        )
        try:
            response = self.opener.open(request)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            reply: Json = json.load(response)
        return reply


class Agent:
    """Acts with the agent's token. Only `ask_owner` uses the owner's."""

    def __init__(self, state: Path) -> None:
        self.api = Api(state, "token")
        self.owner = Api(state, "owner-token")

    def act(self, action: str, **fields: object) -> Json:
        path = f"sessions/default/{action}"
        reply = self.api.call(path, fields)
        if reply.get("kind") == "approval_required":
            self.ask_owner(reply["approval_id"])
            reply = self.api.call(path, fields)
        while reply.get("execution_state") in ("queued", "running"):
            wait = {"jobs": [{"job_id": reply["job_id"]}], "until": "exit"}
            [reply] = self.api.call("observe_jobs", wait)["jobs"]
        if reply["type"] == "error":
            sys.exit(f"{action}: {reply['kind']}: {reply['message']}")
        return reply

    def succeed(self, action: str, **fields: object) -> None:
        job = self.act(action, **fields)
        if job["exit_code"] != 0:
            sys.exit(f"{action} failed: {job['stderr'] or job.get('message')}")

    def ask_owner(self, approval_id: str) -> None:
        path = f"approvals/{approval_id}"
        command = self.owner.call(path)["command"]
        agreed = input(f"Allow {command!r}? [y/N] ").strip().lower() == "y"
        self.owner.call(path, {"decision": "once" if agreed else "deny"})


def main(state: Path) -> None:
    agent = Agent(state)
    if agent.act("list_files")["entries"]:
        sys.exit("the workspace must be empty")
    for path, content in PROJECT.items():
        agent.act("write_file", path=path, content=content)
    agent.succeed("run_shell", command="git init --quiet")

    test = {"executable": "python3", "args": ["-B", "test_mean.py"]}
    print("before:", agent.act("run_process", **test)["stderr"].splitlines()[-1])
    print(agent.act("read_file", path="mean.py")["content"])
    edit = agent.act("edit_file", path="mean.py", old_text="//", new_text="/")
    print(edit["files"][0]["diff"])
    agent.succeed("run_process", **test)
    print("after: the test passes")

    # Recursive removal in an attached workspace is one of the things that ask.
    agent.succeed("run_shell", command="rm -r scratch")
    agent.succeed("git", op="add", args=["."])
    agent.succeed("git", op="commit", args=["-m", "Keep the fraction"], env=AUTHOR)
    print(agent.act("git", op="log", args=["--oneline", "--stat"])["stdout"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
