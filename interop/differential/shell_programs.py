"""Shell programs, made from the grammar in shell-grammar.txt."""

import random
import re
from pathlib import Path

from case import Case

FIXTURE = r"""
mkdir -p d/e/f d/.h bin empty
touch -- a.c B.c ab .hidden 'a b' '[x]' -n d/x.c d/.y d/e/x.c d/e/f/z d/.h/x.c
printf 'one two\n three\\\n four \nlast' >lines
ln -s d/e link
ln -s missing broken
printf 'echo "lib ${BASH_SOURCE[*]} ${FUNCNAME[*]} ${BASH_LINENO[*]} $#"\n' >lib.sh
printf 'h() { echo "${BASH_SOURCE[*]} ${FUNCNAME[*]} ${BASH_LINENO[*]} $LINENO"; }\n' >>lib.sh
printf 'echo "on path $*"\n' >bin/u.sh
printf '#!/bin/bash\necho "own sort $*"\n' >bin/sort
printf 'echo "tool $0 $#"; exit 3\n' >bin/tool
chmod +x bin/sort bin/tool
"""
# Past this depth only a rule's first choice is taken, which never recurses.
MAX_DEPTH = 7
RULE = re.compile(r"«([\w-]+)»")


def read_grammar() -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    for line in (
        Path(__file__)
        .with_name("shell-grammar.txt")
        .read_text(encoding="utf-8")
        .splitlines()
    ):
        if line.startswith("  "):
            rules[next(reversed(rules))] += line[2:].split(" ¦ ")
        elif line and not line.startswith("#"):
            rules[line.removesuffix(":")] = []
    return rules


GRAMMAR = read_grammar()


def expand(rng: random.Random, rule: str, depth: int) -> str:
    choice = GRAMMAR[rule][0] if depth > MAX_DEPTH else rng.choice(GRAMMAR[rule])
    return RULE.sub(lambda inner: expand(rng, inner[1], depth + 1), choice)


def generate(rng: random.Random) -> Case:
    line = expand(rng, "program", 0).replace("∅", "").replace("⏎", "\n")
    return Case(line, changes_files="out" in line or "rm " in line)
