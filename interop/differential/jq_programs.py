"""Calls of jq: a program, its input and its flags."""

import random
import re
import shlex

from case import Case
from jq_filters import Filters, Scope
from jq_values import KINDS, Kind, choices, json_text

FIXTURE = r"""
printf '{"a":1,"b":[2,3]}\n{"a":null,"c":"x"}\n' > objects.json
printf '[1,\n2]\n\n3 "four"\n5' > unfinished-line.json
printf '\xef\xbb\xbf{"a":\r\n"é"}\r\n' > windows.json
printf '1 [2,} 3\n' > broken.json
printf 'one\n\ntwo words\r\nlast' > lines.txt
printf '# Wraps it. \\\n still a comment\n[., $__loc__.line]\n' > program.jq
: > empty.json
"""

FILES = [*re.findall(r"> (\S+)", FIXTURE), "missing.json", "-"]
OUTPUT_FLAGS = choices("""
    -c ¦ -r ¦ -j ¦ -a ¦ -S ¦ -e ¦ -M ¦ -rc ¦ -cS ¦ -ra ¦ --tab ¦ --indent 0 ¦ --indent 1 ¦ --indent 7 ¦ --indent -1 ¦ --indent 8
    --unbuffered ¦ --compact-output ¦ --raw-output ¦ --join-output ¦ --ascii-output ¦ --sort-keys ¦ --exit-status
""")
INPUT_FLAGS = ["-s", "-R", "-n", "-Rs", "-nR", "-ns", "--slurp", "--raw-input"]
ARGUMENTS = choices("""
    --arg v 1 ¦ --arg v 'é x' ¦ --arg w -c ¦ --argjson v '{"a":1.0}' ¦ --argjson v '1 2' ¦ --argjson w null ¦ --arg ENV 1
    --slurpfile v objects.json ¦ --slurpfile v windows.json ¦ --slurpfile w broken.json ¦ --rawfile v lines.txt
    --rawfile w missing.json ¦ --arg ARGS 1
""")
READERS = choices("""
    . ¦ . ¦ .a? ¦ [., input] ¦ [inputs] ¦ first(inputs) ¦ $ARGS ¦ $ARGS.named ¦ [., input_filename] ¦ length ¦ empty
    input_line_number ¦ [input_line_number, (inputs | input_line_number)] ¦ try input catch "none" ¦ [limit(2; inputs)]
    ., halt ¦ select(. == 3) | error ¦ numbers | halt_error(3) ¦ $ENV.TZ, env.TZ ¦ debug | stderr
""")
TOKEN = re.compile(r"[.$@]?\w+|\S")


def damaged(rng: random.Random, text: str) -> str:
    """With one piece of punctuation, or one pair of brackets, removed or added."""
    tokens = [token for token in TOKEN.finditer(text) if not token[0][-1].isalnum()]
    if not tokens:
        return text
    start, end = rng.choice(tokens).span()
    added = rng.choice(["", "", "", *'",:[]{}?|-\\'])
    return text[:start] + added + text[rng.choice([start, end]) :]


def filter_call(rng: random.Random) -> str:
    given: Kind = rng.choice(KINDS)
    program = Filters(rng).of(rng.choice(KINDS), Scope(given, rng.randint(1, 4)))
    if rng.random() < 0.5:
        program = f"try ({program}) catch ."
    if rng.random() < 0.04 and not re.search(
        "range|repeat|while|until|def |recurse| [*]", program
    ):
        program = damaged(rng, program)
    inputs = " ".join(json_text(rng, given) for _ in range(rng.choice([1, 2, 3])))
    flags = "-c" if rng.random() < 0.9 else rng.choice(OUTPUT_FLAGS)
    return f"jq {flags} {shlex.quote(' ' + program)} <<< {shlex.quote(inputs)}"


def flag_call(rng: random.Random) -> str:
    words = rng.sample(OUTPUT_FLAGS, rng.randint(0, 3))
    words += rng.sample(INPUT_FLAGS, rng.randint(0, 1))
    words += rng.sample(ARGUMENTS, rng.choice([0, 0, 1, 2]))
    program = shlex.quote(rng.choice(READERS))
    operands = [rng.choice([program] * 9 + ["-f program.jq"])]
    operands += rng.sample(FILES, rng.choice([0, 0, 1, 1, 2, 3]))
    if rng.random() < 0.2:
        operands += [rng.choice(["--args", "--jsonargs"]), "1", rng.choice(["x", "[]"])]
    cut = rng.randint(0, len(words))
    line = " ".join(words[:cut] + operands + words[cut:])
    values = [json_text(rng, "any") for _ in range(rng.randint(0, 3))]
    text = rng.choice([" ", "\n", "\r\n", ""]).join(values)
    if rng.random() < 0.3:
        text = damaged(rng, text)
    return f"printf %s {shlex.quote(text)} | jq {line}"


def generate(rng: random.Random) -> Case:
    return Case(flag_call(rng) if rng.random() < 0.08 else filter_call(rng))
