"""A grammar of jq filters that knows roughly what kind of value each takes and gives.

In a template, `<number>` is a filter that gives a number, and `<number/array>` one that makes it from an array.
The other holes are the keys of `Filters.holes`.

Any hole may give a string or a huge number, and their product would flood the run. So `*` is not among the `<arithmetic>`
operators: each template with it filters its operands or has a `<small>` one, and keeps its parentheses.
"""

import json
import random
import re
from collections.abc import Callable
from typing import NamedTuple, cast

from jq_values import KEYS, KINDS, Kind, choices, date_format, json_text, regex, words

HOLE = re.compile(r"<([a-z]+)(?:/([a-z]+))?>")


MATHS = words("""floor ceil round trunc fabs abs rint nearbyint sqrt sin cos tan asin acos atan sinh cosh tanh exp exp2 expm1
log log2 log10 log1p logb significand length floor round abs""")
PAIR_MATHS = words(
    "pow pow atan2 copysign drem remainder fdim fmax fmin fmod hypot nextafter nexttoward"
)
FORMATS = words("@text @json @html @uri @urid @base64 @base64d @sh @csv @tsv")

BY_KIND: dict[Kind, list[str]] = {
    "boolean": choices("""
        <any> <comparison> <any> ¦ <number> <comparison> <number> ¦ <any> and <any> ¦ <any> or <any> ¦ <any> | not
        <string> | test(<regex>) ¦ <string> | test(<regex>; <flags>) ¦ <string> | test([<regex>, <flags>])
        <object> | has(<key>) ¦ <array> | has(<number>) ¦ <string> | in(<object>) ¦ <any> | contains(<any>)
        <array> | inside(<array>) ¦ <string> | contains(<string>) ¦ <object> | contains(<object>) ¦ isempty(<stream>)
        <string> | startswith(<string>) ¦ <string> | endswith(<string>) ¦ <array> | any ¦ <array> | all
        <array> | any(<boolean/any>) ¦ <array> | all(<boolean/any>) ¦ any(<stream>; <any/any>) ¦ all(<stream>; <any/any>)
        IN(<stream>) ¦ IN(<stream>; <stream>) ¦ <number> | isnan, isinfinite, isnormal, isfinite ¦ <any> | toboolean
    """),
    "number": choices("""
        <number> + <number> ¦ <number> - <number> ¦ <number> / <number> ¦ <number> % <number>
        (<number> | numbers) * (<number> | numbers) ¦ <small> <arithmetic> <small> * <small>
        -<number> ¦ <number> | <maths> ¦ <number> | <maths> ¦ <pairmaths>(<number>; <number>) ¦ <any> | length ¦ nan ¦ infinite
        fma(<number>; <number>; <number>) ¦ ldexp(<number>; <small>), scalb(<number>; <small>), scalbln(<number>; <small>)
        <string> | utf8bytelength ¦ <string> | tonumber ¦ <number> | tostring | tonumber ¦ <array> | bsearch(<any>)
        <string> | index(<string>), rindex(<string>) ¦ <array> | index(<any>), rindex(<any>) ¦ <time> | gmtime | mktime
        <time> | todate | fromdate ¦ <string> | fromdateiso8601 ¦ [2024, <small>, <small>, <small>, 61] | mktime
        <small> | until(. > 4; . + 1.5) ¦ $__loc__.line ¦ def fact: if . < 2 then 1 else . * (. - 1 | fact) end; <small> | fact
    """),
    "string": choices(r"""
        <string> + <string> ¦ <string> * <small> ¦ "x\(<any>)" ¦ "\(<stream>)-\(<stream>)" ¦ <format> "a&\(<any>) "
        <any> | <format> ¦ <array> | <format> ¦ <string> | <format> ¦ <any> | tostring ¦ <any> | tojson
        <any> | type ¦ <string> | ascii_downcase, ascii_upcase ¦ <string> | trim, ltrim, rtrim ¦ <string> | explode | implode
        <string> | ltrimstr(<string>), rtrimstr(<string>) ¦ <string> | trimstr(<string>) ¦ <array> | implode
        <array> | join(<string>) ¦ <string> | .[<number>:<number>] ¦ <string> | @base64 | @base64d ¦ <string> | @uri | @urid
        <string> | sub(<regex>; <string/object>) ¦ <string> | gsub(<regex>; "[\(.[]?)]") ¦ <string> | gsub(<regex>; "-")
        <string> | sub(<regex>; <stream/object>; <flags>) ¦ <string> | gsub(<regex>; tojson; <flags>) ¦ <time> | todateiso8601
        <time> | strftime(<dateformat>) ¦ <time> | localtime | strflocaltime(<dateformat>) ¦ <any> | todate
    """),
    "array": choices("""
        [<stream>] ¦ [<stream>] ¦ [<stream>] ¦ <array> + <array> ¦ <array> - <array> ¦ <string> / <string>
        <array> | map(<any/any>) ¦ <array> | map(select(<boolean/any>)) ¦ <array> | map_values(<stream/any>)
        <array> | sort ¦ <array> | unique ¦ <array> | reverse ¦ <array> | flatten ¦ <array> | flatten(<small>)
        <array> | sort_by(<stream/any>) ¦ <array> | group_by(<any/any>) ¦ <array> | unique_by(<any/any>) ¦ <array> | transpose
        <array> | .[<number>:<number>] ¦ <array> | .[<number>:] ¦ <array> | .[:<number>] ¦ <array> | indices(<any>)
        <array> | .[<array>] ¦ <string> | indices(<string>) ¦ <object> | keys, keys_unsorted ¦ <any> | to_entries
        <string> | explode ¦ <string> | split(<string>) ¦ <string> | split(<regex>; <flags>) ¦ <number> | frexp, modf
        <string> | [match(<regex>; <flags>)] ¦ <string> | [scan(<regex>)] ¦ <time> | gmtime ¦ <readdate> ¦ <readdate>
        <array> | <change/array> ¦ <array> | <change/array> ¦ <array> | JOIN(<object>; tostring) ¦ [path(<path>)]
    """),
    "object": choices(r"""
        {a: <any>, "b": <any>} ¦ {<key>: <stream>, (<string>): <stream>} ¦ <object> | {a, "b", if: 1, "x\(<any>)": 2,}
        {"\(<stream>)", $__loc__} ¦ <any> as $k | {$k, c: $k | <any/any>} ¦ <string> as $k | {$k: 1} ¦ {(<any>): 1}
        <object> + <object> ¦ <object> | with_entries(<change/object>) ¦ <array> | from_entries
        (<object> | objects) * <object>
        <object> | to_entries | from_entries ¦ <object> | map_values(<stream/any>) ¦ <array> | INDEX(<any/any>)
        INDEX(<stream>; <any/any>) ¦ <string> | match(<regex>) ¦ <string> | capture(<regex>) ¦ <string> | capture(<regex>; <flags>)
        <object> | <change/object> ¦ <object> | <change/object> ¦ <object> | <change/object>
    """),
    "any": choices("""
        <any> | <path/any> ¦ <path> ¦ <array> | first, last ¦ <array> | nth(<number>) ¦ <array> | min, max ¦ <array> | add
        <array> | min_by(<any/any>), max_by(<any/any>) ¦ add(<stream>) ¦ first(<stream>) ¦ last(<stream>) ¦ <stream>
        nth(<small>; <stream>) ¦ <any> | tojson | fromjson ¦ <string> | fromjson? ¦ <any> | walk(<any/any>) ¦ <change>
        fromstream(<any> | tostream) ¦ <any> <arithmetic> <any> ¦ <any> | getpath(<keys>) ¦ <any> | <selector>
        reduce <stream> as $v (<any>; <stream/any>, $v) ¦ reduce <stream> as <pattern> (<any>; [., $v]) ¦ try error(<any>) catch .
        reduce <stream> as $v (<any>; <change/any>) ¦ <any> <arithmetic> <any> <arithmetic> <any> <comparison> <any> // <any>
        (<any> | <notlarge>) * (<any> | <notlarge>)
    """),
}
FOR_ANY_KIND = choices("""
    if <boolean> then <same> else <same> end ¦ if <any> then <same> elif <stream> then <same> end ¦ <same> // <same>
    try <same> catch <same/string> ¦ <same>? ¦ <any> | <same/any> ¦ <same>, <same> ¦ <same> | select(<boolean/any>)
    <same> as $v | <any> | $v ¦ <any> as <pattern> | $v, <same> ¦ def f: <same>; f ¦ def f(g): <any> | g; f(<same/any>)
    def f($p; g): $p, g, p; f(<same>; <same>) ¦ <same> as $v | def f: $v; <any> as $v | f ¦ <same> | debug
""")
STREAMS = choices("""
    <any> ¦ <any>, <any> ¦ <any>, <any>, <any> ¦ <array>[] ¦ <array>[] ¦ <object>[] ¦ .[]? ¦ .. ¦ empty ¦ <any>, error(<any>)
    range(<small>) ¦ range(<small>; <small>) ¦ limit(5; range(<number>; <number>; <number>)) ¦ limit(<small>; <stream>)
    skip(<small>; <stream>) ¦ limit(3; repeat(1, <any>)) ¦ limit(4; recurse(<any/any>)) ¦ limit(4; while(<boolean/any>; <any/any>))
    recurse(.[]?; <boolean/any>) ¦ paths ¦ paths(<boolean/any>) ¦ tostream ¦ 1 | truncate_stream(<any/number> | tostream)
    foreach <stream> as $v (<any>; <stream/any>; [$v, .]) ¦ foreach <stream> as <pattern> (0; . + 1, $v)
    label $out | <stream> | ., (select(<boolean/any>) | break $out) ¦ label $out | (1, break $out)?, <any>
    <stream> // <stream> ¦ try <stream> catch <any/any> ¦ <stream> <arithmetic> <stream> ¦ <string> | splits(<regex>)
    <string> | scan(<regex>; <flags>) ¦ <array> | limit(9; combinations) ¦ <array> | limit(9; combinations(2))
    JOIN(<object>; <stream>; tojson; add) ¦ JOIN(<object>; <stream>; type)
""")
STEPS = {
    "array": choices(
        ".[] ¦ .[] ¦ .[<small>] ¦ .[<small>] ¦ .[<small>, <small>] ¦ .[<small>:<small>] ¦ .[<small>:] ¦ first ¦ last"
    ),
    "object": choices(
        '.a ¦ .b ¦ .c ¦ .[] ¦ ."a" ¦ .[<key>] ¦ .a.b? ¦ .b[0]? ¦ .a.[<key>]? ¦ .value ¦ .key'
    ),
    "any": choices(
        ". ¦ .[]? ¦ .[]? ¦ .a? ¦ .[0]? ¦ .[1:]? ¦ .. ¦ <selector> ¦ .a ¦ .[<small>] ¦ getpath(<keys>) ¦ empty"
    ),
}
PATHS = choices("""
    <path> | <path/any> ¦ <path>, <path> ¦ <path> | select(<boolean/any>) ¦ <path> | select(<boolean/any>) ¦ <path> // <path>
    first(<path>) ¦ limit(<small>; <path>) ¦ nth(<small>; <path>) ¦ if <boolean> then <path> else <path> end ¦ <path>?
    try <path> catch empty ¦ <any> as $v | <path> ¦ def f(g): g | <path/any>; f(<path>) ¦ recurse(.[]?; <boolean/any>)
    label $out | <path>, break $out ¦ <path>[<any>]? ¦ <path> | <any/any>
""")
CHANGES = choices("""
    <path> = <any> ¦ <path> = <stream> ¦ <path> |= <any/any> ¦ <path> |= <stream/any> ¦ <path> |= empty ¦ <path> //= <any>
    <path> <arithmetic>= <any> ¦ <path> += <number> ¦ del(<path>) ¦ del(<path>) ¦ pick(<path>) ¦ setpath(<keys>; <any>)
    delpaths([<keys>, <keys>]) ¦ <path> = <any> // <any> ¦ <path> *= <small> ¦ <path> *= (<object> | objects)
""")
PATTERNS = choices("""
    [$v] ¦ [$w, $v] ¦ {a: $v} ¦ {$v, $a} ¦ {$a: [$v]} ¦ {"a": {b: $w}, ("b", "c"): $v} ¦ [[$w], {key: $v}] ¦ $v
    [$v] ?// $v ¦ {a: $v} ?// [$v] ?// $w
""")
WORDS = {
    "comparison": words("== != < <= > >="),
    "arithmetic": words("+ + - / %"),
    "notlarge": ['select(type != "number" or . < 9)'],
    "maths": MATHS,
    "pairmaths": PAIR_MATHS,
    "format": FORMATS,
    "pattern": PATTERNS,
    "selector": words(
        "values nulls booleans numbers strings arrays objects iterables scalars finites normals"
    ),
    "small": words("0 0 1 1 1 2 2 3 -1 -2 1.5 0.5 -0.5 7 (0,1)"),
    "flags": words('null "" "g" "g" "g" "i" "gi" "x" "n" "gn" "s" "p" "m"'),
    "key": [json.dumps(key) for key in KEYS],
    "keys": words(
        '[] ["a"] ["b"] [0] [1] [-1] ["a","b"] ["b",0] [0,"a"] [1,0] [{"start":1,"end":null}] [null] "a"'
    ),
}


class Scope(NamedTuple):
    given: Kind
    depth: int


class Filters:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.holes: dict[str, Callable[[Scope], str]] = {
            "stream": lambda scope: self.fill(STREAMS, "any", scope),
            "change": lambda scope: self.fill(CHANGES, "any", scope),
            "path": self.path,
            "regex": lambda _: json.dumps(regex(rng)),
            "time": lambda _: str(
                rng.randint(-(10**9), 4 * 10**9) + rng.choice([0, 0, 0.5])
            ),
            "dateformat": lambda _: json.dumps(date_format(rng, is_read=False)),
            "readdate": self.read_date,
        }

    def of(self, kind: Kind, scope: Scope) -> str:
        """A filter that usually gives that kind. A few give another, for the errors."""
        rng = self.rng
        if rng.random() < (0.6 if kind == "any" else 0.03):
            kind = rng.choice(KINDS)
        if scope.depth > 0 and rng.random() < 0.85:
            return self.fill(
                FOR_ANY_KIND if rng.random() < 0.15 else BY_KIND[kind], kind, scope
            )
        if kind in ("any", scope.given) and rng.random() < 0.6:
            return "."
        return json_text(rng, kind)

    def path(self, scope: Scope) -> str:
        if scope.depth > 0 and self.rng.random() < 0.5:
            return self.fill(PATHS, "any", scope)
        return self.fill(STEPS.get(scope.given, STEPS["any"]), "any", scope)

    def read_date(self, scope: Scope) -> str:
        written = date_format(self.rng, is_read=True)
        read = (
            written if self.rng.random() < 0.8 else date_format(self.rng, is_read=True)
        )
        return (
            f'{self.holes["time"](scope)} | strftime("{written}") | strptime("{read}")'
        )

    def fill(self, templates: list[str], kind: Kind, scope: Scope) -> str:
        def hole(found: re.Match[str]) -> str:
            name = kind if found[1] == "same" else found[1]
            if name in WORDS:
                return self.rng.choice(WORDS[name])
            inner = Scope(cast(Kind, found[2] or scope.given), scope.depth - 1)
            if name in self.holes:
                text = self.holes[name](inner) if inner.depth > -3 else "."
            else:
                text = self.of(cast(Kind, name), inner)
            # Now and then the parentheses are left out, which tries the precedence.
            is_bare = self.rng.random() < 0.08 and not re.search(
                "limit|def |until| [*]", text
            )
            return text if is_bare else f"({text})"

        return HOLE.sub(hole, self.rng.choice(templates))
