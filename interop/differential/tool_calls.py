"""Generates calls of the embedded utilities, with random flags, operands and inputs."""

import random

import tool_awk
import tool_files
import tool_patterns
import tool_text
from case import Case
from tool_grammar import Rules, expand

FIXTURE = r"""
printf '%s\n' pear apple apple Fig '' 'a b  c' '  lead' 'trail ' abab aab a.b 'x*y' foo_bar-1 pear > words
printf '%s\n' name,dept,n al,eng,10 bo,ops,7.5 cy,eng,-31 ,, 'di,"a,b",1e2' ed > table
printf '%s\n' 10 9 -3 +4 007 1.50 .5 -0 1e3 0x1F ' 12' 2K 1M 3k abc '' 1,000 v1.10 v1.9 Mar jan > numbers
printf '%s\n' 1 inf -inf +nan +INF -0xa x 1e-3 +infinity > extremes
printf 'a\t1\tx\n\tb  2\n c\t\t3 \n\n\nd\b4\v5\f6\n' > tabs
printf 'one\r\ntwo 2\r\n\r\nab\r\n' > crlf
printf 'ab\nb c\nlast' > cut
printf 'caf\303\251 \303\211a\n\346\227\245\346\234\254 b\nna\303\257ve \303\237\n' > utf8
printf 'caf\351 a\n\377\376b\nab\n' > latin
printf 'ab\0cd\nb\0\0\1text here\177\200\n' > binary
printf '%s\n' 'a 1' 'b 2' 'b 3' 'd 4 x' > left
printf '%s\n' 'a x' 'b y' 'c z' 'd' 'e w' > right
printf '%s\n' "a 'b c' d" '"e f" g\ h ' ' i' '' 'j\' k > quoted
: > empty
seq 30 > thirty
mkdir -p dir/sub/deep dir/hollow other/sub
cp words dir/a.txt; cp table dir/sub/b.csv; cp cut dir/.hidden; cp left 'dir/sp ace'; : > dir/sub/deep/C.TXT
sed 's/apple/plum/;5d' words > other/a.txt; cp table other/sub/b.csv; cp binary other/hollow; cp right 'other/sp ace'
cp left "it's"; printf 'echo hi\n' > run.sh; chmod 755 run.sh; chmod 600 right
ln -s words link; ln -s dir dirlink; ln -s nowhere dangling; ln -s ../a.txt dir/sub/up
find . -exec touch -h -d '2020-02-03 04:05:06' {} +
touch -d '2021-06-07 08:09:10.5' table dir/a.txt; touch -d 2019-01-01 cut
"""

COMMON: Rules = {
    "not_utf8": "latin¦binary",
    "file": """
        words¦words¦words¦table¦numbers¦tabs¦crlf¦cut¦cut¦utf8¦«not_utf8»¦«not_utf8»¦left¦right¦empty¦thirty
        «link¦dir¦missing¦dangling¦"it's"¦'dir/sp ace'¦/dev/null¦''¦words/»
    """,
    "text": "words¦words¦table¦numbers¦tabs¦crlf¦cut¦utf8¦«not_utf8»¦left¦empty",
    "input": "«file»¦«file»¦«file» «file»¦< «text»¦- «file» < «text»",
    "n": "1¦2¦3¦1¦2¦3¦4¦5¦8¦0¦12¦«100¦-1¦+2¦02¦1k¦1K¦2b¦x¦''¦1.5¦0x2¦' 2'¦99999999999999999999»",
    "small": "1¦2¦3¦4",
    "setting": """
        POSIXLY_CORRECT=1¦TZ=EST5¦TZ=GMT¦BLOCK_SIZE=1¦QUOTING_STYLE=c¦TIME_STYLE=iso¦COLUMNS=20¦COLS=9
        TAR_OPTIONS=-v¦VERSION_CONTROL=t¦GZIP=-d¦LC_ALL=POSIX
    """,
}
RULES = COMMON | tool_text.RULES | tool_patterns.RULES | tool_awk.RULES
RULES |= tool_files.RULES
# The rule, its weight, and whether its lines change files.
FAMILIES = [
    ("filter", 26, False),
    ("dump", 7, False),
    ("calculation", 7, False),
    ("grep", 10, False),
    ("sed", 11, False),
    ("awk", 17, False),
    ("find", 5, False),
    ("comparison", 4, False),
    ("inspection", 5, False),
    ("change", 8, True),
]


def generate(rng: random.Random) -> Case:
    [(rule, _, changes_files)] = rng.choices(FAMILIES, [row[1] for row in FAMILIES])
    [start] = rng.choices(
        ["", "export LC_ALL=C.UTF-8; ", "export «setting»; "], [74, 25, 1]
    )
    # What a regular expression matches in text with encoding errors is unspecified.
    needs_text = "UTF-8" in start and rule in ("grep", "sed", "awk", "change")
    rules = RULES | {"not_utf8": "utf8"} if needs_text else RULES
    line = expand(f"{start}«{rule}»", rules, rng)
    if '| "sort"' in line:
        # After a fatal error gawk does not wait for the commands that it started.
        line += ' | cat; echo "${PIPESTATUS[0]}"'
    return Case(line, changes_files)
