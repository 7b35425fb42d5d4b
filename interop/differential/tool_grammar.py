"""Expands the templates in which the tool_* modules describe command lines.

«name» is one of a rule's alternatives, and «a¦b¦» one of those written in place. After the «, a * asks for up to three
with spaces between, a + for one to three with nothing between, and a ' quotes the result for the shell. A rule's
alternatives are its lines and what ¦ separates. Its first alternative must not lead back to it. ⏎ is a newline.
"""

import random
import shlex
from functools import cache

Rules = dict[str, str]

# Below this depth every rule takes its first alternative, so that a line ends.
DEEPEST = 7


@cache
def alternatives(text: str) -> list[str]:
    found, depth = [""], 0
    for letter in "¦".join(line.strip() for line in text.strip("\n").splitlines()):
        depth += (letter == "«") - (letter == "»")
        if letter == "¦" and depth == 0:
            found.append("")
        else:
            found[-1] += letter
    return found


def expand(template: str, rules: Rules, rng: random.Random, depth: int = 0) -> str:
    text, inside, level = "", "", 0
    for letter in template:
        level -= letter == "»"
        if level > 0:
            inside += letter
        elif letter == "»":
            text, inside = text + choose(inside, rules, rng, depth), ""
        elif letter != "«":
            text += "\n" if letter == "⏎" else letter
        level += letter == "«"
    return text


def choose(inside: str, rules: Rules, rng: random.Random, depth: int) -> str:
    mark, rest = inside[0], inside[1:]
    if mark == "'":
        return shlex.quote(choose(rest, rules, rng, depth))
    if mark in "*+":
        count = rng.choice([0, 1, 1, 2, 2, 3] if mark == "*" else [1, 1, 2, 3])
        parts = [choose(rest, rules, rng, depth) for _ in range(count)]
        return (" " if mark == "*" else "").join(parts)
    if not inside.isidentifier():
        # A space at either end of an alternative counts here, and a leading ¦ may guard a *, + or '.
        written = alternatives(f"¦{inside}¦")[1:-1]
        return expand(rng.choice(written), rules, rng, depth)
    choices = alternatives(rules[inside].rstrip())
    chosen = choices[0] if depth > DEEPEST else rng.choice(choices)
    return expand(chosen, rules, rng, depth + 1)
