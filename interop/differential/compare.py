"""Compares the embedded runtime with bash, jq and GNU's tools, on generated shell lines.

A line is right if its stdout, its exit code and its files agree, and refused if the runtime stops and says what it lacks.
Anything else is wrong. The real programs come from PATH, with $RUNWARD_TEST_TOOLS/jq/bin before it.
"""

import argparse
import importlib
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from case import Case
from sides import Outcome, Side, serving

GENERATORS = {"shell": "shell_programs", "jq": "jq_programs", "tools": "tool_calls"}
BATCH_CASES = 200
# A panic is reported as a refusal, and counts here as wrong.
REFUSAL = re.compile(r"The embedded \S+ does not support (?!.*an internal error).*")
# The real program died of SIGABRT or SIGSEGV, or did not end, so there is nothing to compare with.
NO_REFERENCE = {None, 134, 139}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=GENERATORS)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--lines",
        type=Path,
        help="run this file's lines instead, in which ⏎ is a newline",
    )
    parser.add_argument(
        "--show",
        type=int,
        default=20,
        help="how many wrong cases and reasons for refusal to print",
    )
    parser.add_argument(
        "--refused", type=int, help="fail unless exactly so many cases are refused"
    )
    parser.add_argument(
        "--fail-fast", action="store_true", help="stop soon after the first wrong case"
    )
    return parser.parse_args()


def read_cases(file: Path) -> Iterator[Case]:
    for line in os.fsdecode(file.read_bytes()).split("\n"):
        if line and not line.startswith("#"):
            yield Case(line.replace("⏎", "\n"), changes_files=True)


def describe(case: Case, theirs: Outcome, ours: Outcome) -> str:
    text = os.fsencode(case.line).decode(errors="backslashreplace").replace("\n", "⏎")
    for name, outcome in [("real", theirs), ("ours", ours)]:
        text += f"\n  {name}, {outcome.exit_code}: {outcome.stdout!r:.600} {outcome.message}"
    for name in sorted(theirs.files.keys() | ours.files.keys()):
        if theirs.files.get(name) != ours.files.get(name):
            text += f"\n  {name}: real {theirs.files.get(name)!r:.200}, ours {ours.files.get(name)!r:.200}"
    return text


def main() -> int:
    args = arguments()
    generator = importlib.import_module(GENERATORS[args.kind])
    rng = random.Random(args.seed)
    cases = (
        read_cases(args.lines)
        if args.lines
        else (generator.generate(rng) for _ in range(args.count))
    )
    tools = Path(
        os.environ.get("RUNWARD_TEST_TOOLS", Path(__file__).parents[2] / "target/tools")
    )
    path = f"{tools.resolve()}/jq/bin:{os.environ['PATH']}"
    right, skipped, wrong, refused = 0, 0, list[str](), Counter[str]()
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(args.binary.resolve(), top := Path(scratch), path) as api,
    ):
        (fixture := top / "fixture").mkdir()
        subprocess.run(
            ["bash", "-euc", generator.FIXTURE], cwd=fixture, umask=0o022, check=True
        )
        real, embedded = (
            Side(api, "run_shell", top / "real", fixture),
            Side(api, "exec", top / "embedded", fixture),
        )
        while batch := list(islice(cases, BATCH_CASES)):
            with ThreadPoolExecutor() as beside:
                expected = beside.submit(real.run, batch)
                found = embedded.run(batch)
            for case, theirs, ours in zip(batch, expected.result(), found, strict=True):
                if theirs.exit_code in NO_REFERENCE:
                    skipped += 1
                elif theirs == ours:
                    right += 1
                elif refusal := REFUSAL.search(ours.message):
                    refused[refusal[0]] += 1
                    if args.lines:
                        print("refused:", case.line.replace("\n", "⏎"))
                else:
                    wrong.append(describe(case, theirs, ours))
            if wrong and args.fail_fast:
                break
    for text in sorted(wrong, key=lambda text: text.index("\n"))[: args.show]:
        print("wrong:", text)
    for reason, count in refused.most_common(args.show):
        print(f"{count:6} {reason}")
    print(
        f"{right} right, {refused.total()} refused, {len(wrong)} wrong, {skipped} without a reference"
    )
    return int(bool(wrong) or not right or args.refused not in (None, refused.total()))


if __name__ == "__main__":
    sys.exit(main())
