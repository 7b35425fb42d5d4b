# The builtins that are written in jq. The parser finds each by the `def` at the start of its line.

def error(message): message | error;
def select(test): if test then . else empty end;
def map(change): [.[] | change];
def map_values(change): .[] |= change;
def have_decnum: true;
def have_literal_numbers: true;

def _of_type($name): select(type == $name);
def nulls: _of_type("null");
def booleans: _of_type("boolean");
def numbers: _of_type("number");
def strings: _of_type("string");
def arrays: _of_type("array");
def objects: _of_type("object");
def values: select(type != "null");
def iterables: arrays, objects;
def scalars: select(isempty(iterables));
def isfinite: type == "number" and (isinfinite | not);
def finites: select(isfinite);
def normals: select(isnormal);
def abs: if . < 0 then -. end;

def first: .[0];
def last: .[-1];
def nth($at): .[$at];
def nth($count; items): if $count < 0 then error("nth doesn't support negative indices") end | first(skip($count; items));
def first(items): _limit(1; items);
# The builtin at the end refuses to be part of a path.
def last(items): reduce items as $item ([]; [$item]) | _sorted(.)[];
def _check($count; $name): if $count < 0 then error("\($name) doesn't support negative count") end;
def limit($count; items): _check($count; "limit") | select($count != 0) | _limit($count; items);
def skip($count; items):
  _check($count; "skip") | if $count == 0 then items else foreach items as $item ($count; . - 1; select(. < 0) | $item) end;
def isempty(items): first((items | false), true);
def any(items; test): isempty(items | select(test)) | not;
def all(items; test): isempty(items | select(test | not));
def any(test): any(.[]; test);
def all(test): all(.[]; test);
def any: any(.);
def all: all(.);
def range($upto): [0, $upto] | _count;
def range($from; $upto): [$from, $upto] | _count;
def range($from; $upto; $step):
  select($step != 0) | $from | while(if $step > 0 then . < $upto else . > $upto end; . + $step);
def repeat(items): items, repeat(items);
def while(test; step): select(test) | ., (step | while(test; step));
def until(test; step): if test then . else step | until(test; step) end;
def recurse: ., (.[]? | recurse);
def recurse(step): ., (step | recurse(step));
def recurse(step; test): recurse(step | select(test));

def in(container): . as $key | container | has($key);
def inside(container): . as $part | container | contains($part);
def IN(candidates; wanted): any(candidates == wanted; .);
def IN(wanted): IN(wanted; .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($table; rows; key): rows | [., $table[key]];
def JOIN($table; rows; key; combine): JOIN($table; rows; key) | combine;
def JOIN($table; key): [JOIN($table; .[]; key)];
def indices($part):
  if type == "array" then .[$part | arrays // [$part]]
  elif type == "string" and ($part | type) == "string" then explode[$part | explode] else .[$part] end;
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1:][0];
def add(items): reduce items as $item (null; . + $item);
def sort: if type == "array" then _sorted(.) else _fail("cannot be sorted, as it is not an array") end;
def reverse: length as $count | [.[$count - 1 - range($count)]];
def keys: keys_unsorted | _sorted(.);
def _keys(key): map([key]);
def sort_by(key): _sorted(_keys(key));
def group_by(key): _grouped(_keys(key));
def unique_by(key): group_by(key) | map(first);
def min_by(key): _extreme(_keys(key); true);
def max_by(key): _extreme(_keys(key); false);
def min: _extreme(.; true);
def max: _extreme(.; false);
def unique: sort | _grouped(.) | map(first);
def flatten($depth):
  def items($left): .[] | if $left != 0 and type == "array" then items($left - 1) end;
  if $depth < 0 then error("flatten depth must not be negative") else [items($depth)] end;
def flatten: flatten(infinite);
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def combinations: if length != 0 then .[0][] as $head | [$head] + (.[1:] | combinations) else [] end;
def combinations(count): [range(count) as $_ | .] | combinations;
def bsearch($wanted):
  def between($low; $high):
    (($low + $high) / 2 | floor) as $middle
    | if $low == $high then -1 - $low elif $wanted < .[$middle] then between($low; $middle)
      elif $wanted > .[$middle] then between($middle + 1; $high) else $middle end;
  if type == "array" then between(0; length) else _fail("cannot be searched from") end;
def toboolean: if tostring | IN("true", "false") then tostring == "true" else _fail("cannot be parsed as a boolean") end;
def tostring: @text;
def tojson: @json;
def split($gap): (strings / ($gap | strings)) // error("split input and separator must be strings");
def trimstr($affix): ltrimstr($affix) | rtrimstr($affix);

def from_entries:
  map({(.key // .Key // .name // .Name): .[if has("value") then "value" else "Value" end]}) | add // {};
def with_entries(change): to_entries | map(change) | from_entries;
def walk(change): if type == "array" then map(walk(change)) elif type == "object" then .[] |= walk(change) end | change;
def del(parts): delpaths([path(parts)]);
def pick(parts): . as $whole | reduce path(parts) as $path (null; setpath($path; $whole | getpath($path)));
def paths(test): path(.. | select(test)) | select(. != []);
def paths: paths(true);

def tostream:
  def events($path):
    if isempty(.[]?) then [$path, .]
    else keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + $keys[-1:]] end;
  events([]);
def fromstream(events):
  foreach events as $event ({};
    if .done then {} end
    | if $event | length == 2 then .done = ($event[0] | length == 0) | setpath(["x"] + $event[0]; $event[1])
      else .done = ($event[0] | length == 1) end;
    select(.done).x);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

# With one argument, these also take `[pattern, flags]`.
def _pair: if type == "string" then [.] elif type == "array" and . != [] then . else error("\(type) not a string or array") end;
def test($pattern): ($pattern | _pair) as $pair | test($pair[0]; $pair[1]);
def _span: {offset: .[0], length: (.[1] | length), string: .[1]};
# jq lists the fields of an empty group in another order.
def _group: (_span | if .length == 0 then {offset, string, length} end) + {name: .[2]};
def match(pattern; flags): _spans(pattern; flags)[] | (.[0] | _span) + {captures: .[1:] | map(_group)};
def match($pattern): ($pattern | _pair) as $pair | match($pair[0]; $pair[1]);
def capture(pattern; flags): _pieces(pattern; flags)[1][];
def capture($pattern): ($pattern | _pair) as $pair | capture($pair[0]; $pair[1]);
def scan($pattern; $flags): _spans($pattern; "g" + $flags)[] | map(.[1]) | if length == 1 then .[0] else .[1:] end;
def scan($pattern): scan($pattern; null);
def split($pattern; $flags): _pieces($pattern; $flags + "g")[0];
def splits($pattern; $flags): split($pattern; $flags)[];
def splits($pattern): splits($pattern; null);
def sub($pattern; replacement; $flags):
  (_pieces($pattern; $flags) | _spliced(.[0]; .[1] | map([replacement]))[]) // .;
def sub($pattern; replacement): sub($pattern; replacement; null);
def gsub($pattern; replacement; flags): sub($pattern; replacement; flags + "g");
def gsub($pattern; replacement): sub($pattern; replacement; "g");

def gmtime: _broken_down("gmtime");
def localtime: _local_zone as $_ | _broken_down("localtime");
def strftime($layout): _written($layout; "strftime"; "GMT");
def strflocaltime($layout): _written($layout; "strflocaltime"; _local_zone);
def todateiso8601: strftime("%FT%TZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;

def stderr: _print_error as $_ | .;
def debug(messages): [messages | ["DEBUG:", .] | "\(.)\n" | stderr] as $_ | .;
def debug: debug(.);
def halt: _exit(0);
def halt_error($status): (values | if type != "string" then "\(.)\n" end | stderr | empty), _exit($status);
def halt_error: halt_error(5);
def input: _next_input | if . == [] then error("break") else .[0] end;
def inputs: _next_input[] | ., inputs;
def env: $ENV;
