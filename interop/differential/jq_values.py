"""JSON texts, regular expressions and date formats for generated jq programs."""

import json
import random
import re
from typing import Literal

Kind = Literal["any", "boolean", "number", "string", "array", "object"]
KINDS: list[Kind] = ["any", "boolean", "number", "string", "array", "object"]


def words(text: str) -> list[str]:
    return text.split()


def choices(text: str) -> list[str]:
    """One on each line, or several with ¦ between them."""
    return [choice.strip() for choice in re.split("[¦\n]", text) if choice.strip()]


KEYS = ["a", "a", "b", "b", "c", "key", "value", "name", "é", ""]
ODD_NUMBERS = words("""0.5 -0.5 1.5 -1.5 2.5 1.0 1.10 0.0 -0 -0.0 0.1 3.14159 1e2 1E+3 15e-4 1e-7 0.00001 1e17 1e300 1e1000 -1e1000
1e-400 9007199254740992 9007199254740993 -9007199254740993 100000000000000000000 0.12345678901234567890 4294967296 255
1425599507 1700000000.25 86399""")
STRINGS = [
    *words(
        "a b ab abc aab A Ab foo é É 😀 aé😀b 日本 1 12 -3 1.50 1e3 0x1 nan sNaN0 Inf true null [1,2] {} a,b,,c x-1_y a.b <&'> %41 %zz"
    ),
    *["", " ", " a b ", "foo bar foo", "a1 b22 C333", "a\nb", "a\n", "\t\r\\", '"q"'],
    *["\0", "\x1f\x7f", "\u00a0x\u2003", "YWI=", "w6k", "1.2.3", " 1", '{"a":1}'],
    *["2024-01-05", "2015-03-05T23:51:47Z", "abcdefghijklmnopqrstuvwxyz0123456789"],
]
ATOMS = words(r"""a a b b c o A é 1 , - _ . . \. \d \D \w \W \s \S \n \t \- \/ \x41 \p{L} \P{Lu} [ab] [^a] [a-z] [A-Z0-9] [^\s,] [\w.-]
[]a] [[:alpha:]] [[:digit:][:space:]] [^[:upper:]] [[:punct:]] { } ] #""")
ODD_ATOMS = words(
    r"[a[] [a&&b] [a--b] \< \h \1 \Qa.\E a{,2} a{2,1} (?i) (?x) (?#a) \R \K \p{Greek} \p{Lx} [z-a] [:alpha:] [\d-z] ( )"
)
ANCHORS = words(r"^ $ ^ $ \b \B \A \z \Z (?=a) (?!b) (?<=a) (?<!\d)")
QUANTIFIERS = words("* + ? * + ? *? +? ?? *+ ++ {2} {1,2} {0,} {1,2}? {0}")
DATE_PARTS = words("%Y %m %d %H %M %S %y %b %B %a %A %e %I %p %F %T %D %R %z %Z")
WRITTEN_DATE_PARTS = words(
    "%j %s %c %x %X %r %u %w %U %W %V %G %g %C %k %l %P %h %n %t %% %-d %_m %0e %-j"
)


def number(rng: random.Random) -> str:
    chance = rng.random()
    if chance < 0.75:
        return str(rng.randint(-2, 5))
    if chance < 0.95:
        return rng.choice(ODD_NUMBERS)
    return repr(rng.uniform(-1, 1) * 10 ** rng.randint(-8, 22))


def json_text(rng: random.Random, kind: Kind, depth: int = 2) -> str:
    if kind == "any":
        if rng.random() < 0.15:
            return "null"
        kind = rng.choice(KINDS[1 : 6 if depth > 0 else 4])
    if kind == "boolean":
        return rng.choice(["true", "false"])
    if kind == "number":
        return number(rng)
    if kind == "string":
        return json.dumps(rng.choice(STRINGS), ensure_ascii=rng.random() < 0.3)
    inner = rng.choice(["any", "any", "number", *KINDS[2 : 6 if depth > 1 else 4]])
    parts = [json_text(rng, inner, depth - 1) for _ in range(rng.randint(0, 4))]
    if kind == "array":
        return f"[{','.join(parts)}]"
    return "{" + ",".join(f'"{rng.choice(KEYS)}":{part}' for part in parts) + "}"


def regex(rng: random.Random, depth: int = 2) -> str:
    pieces = []
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
        chance = rng.random()
        if chance < 0.15:
            pieces.append(rng.choice([*ANCHORS, " ", "|"]))
            continue
        if chance < 0.4 and depth:
            name = f"?<{rng.choice('abcdefghijk')}>"
            kind = rng.choice(["", "", name, name, "?:", "?i:", "?>", "?m:", "?s:"])
            branches = [regex(rng, depth - 1) for _ in range(rng.choice([1, 1, 2]))]
            pieces.append(f"({kind}{'|'.join(branches)})")
        else:
            pieces.append(rng.choice(ATOMS if chance < 0.98 else ODD_ATOMS))
        if rng.random() < 0.35:
            pieces.append(rng.choice(QUANTIFIERS))
    mode = (
        rng.choice(["(?i)", "(?m)", "(?s)"])
        if depth == 2 and rng.random() < 0.1
        else ""
    )
    return mode + "".join(pieces)


def date_format(rng: random.Random, is_read: bool) -> str:
    parts = rng.sample(
        DATE_PARTS + ([] if is_read else WRITTEN_DATE_PARTS), rng.randint(1, 4)
    )
    if is_read and rng.random() < 0.7:
        parts.append(rng.choice(["%F", "%d %b %Y", "%Y%m%d", "%D"]))
    return rng.choice([" ", " ", "-", "/"]).join(parts)
