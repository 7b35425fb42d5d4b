# The builtins that are written in jq. They follow jaq's core definitions, and hide those of the same name.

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
def abs: if . < 0 then -. else . end;
def toboolean:
  if . == true or . == "true" then true
  elif . == false or . == "false" then false
  else error("\(type) (\(tojson)) cannot be parsed as a boolean") end;
def @text: tostring;
def @json: tojson;

def in(container): . as $key | container | has($key);
def inside(container): . as $part | container | contains($part);
def IN(candidates; wanted): any(candidates == wanted; .);
def IN(wanted): . as $input | IN($input; wanted);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];
def add(items): [items] | add;
def min_by(key): [min_by_or_empty(key)][0];
def max_by(key): [max_by_or_empty(key)][0];
def min: min_by(.);
def max: max_by(.);
def unique_by(key): group_by(key) | map(first);
def unique: unique_by(.);
def flatten($depth):
  def items($left): .[] | if $left != 0 and type == "array" then items($left - 1) else . end;
  if $depth < 0 then error("flatten depth must not be negative") else [items($depth)] end;
def flatten: flatten(infinite);
def transpose: . as $rows | [range(map(length) | max // 0) as $column | $rows | map(.[$column])];
def nth($count; items):
  if $count < 0 then error("Out of bounds negative array index") else first(skip($count; items)) end;

def from_entries:
  map({(.key // .Key // .name // .Name): .[if has("value") then "value" else "Value" end]}) | add // {};
def with_entries(change): to_entries | map(change) | from_entries;
def walk(change):
  def visit: (if type == "array" then map(visit) else .[]? |= visit end) | change;
  visit;
def del(parts): delpaths([path(parts)]);
def pick(parts): reduce path_value(parts) as [$path, $part] (null; setpath($path; $part));
def leaf_paths: paths(scalars);

def tostream:
  def events($path):
    if isempty(.[]?) then [$path, .]
    else keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + $keys[-1:]] end;
  events([]);
def fromstream(events):
  foreach events as $event ([null, false];
    (if .[1] then null else .[0] end) as $partial
    | if $event | has(1) then [($partial | setpath($event[0]; $event[1])), $event[0] == []]
      else [$partial, ($event[0] | length) == 1] end;
    select(.[1])[0]);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

# With one argument, these also take `[pattern, flags]`.
def _pattern_and_flags: if type == "array" then . else [.] end;
def _named_groups: reduce (.captures[] | select(.name)) as $group ({}; .[$group.name] = $group.string);
def test($pattern): ($pattern | _pattern_and_flags) as [$text, $flags] | test($text; $flags);
def match($pattern; $flags): _matches($pattern; $flags)[];
def match($pattern): ($pattern | _pattern_and_flags) as [$text, $flags] | match($text; $flags);
def capture($pattern; $flags): match($pattern; $flags) | _named_groups;
def capture($pattern): match($pattern) | _named_groups;
def scan($pattern; $flags):
  match($pattern; "g" + $flags) | if .captures == [] then .string else .captures | map(.string) end;
def scan($pattern): scan($pattern; null);
def split($pattern; $flags): _gaps($pattern; "g" + $flags);
def splits($pattern; $flags): split($pattern; $flags)[];
def splits($pattern): splits($pattern; null);
# A replacement with several outputs gives as many results: the first uses each match's first output, and so on.
def sub($pattern; replacement; $flags):
  [capture($pattern; $flags) | [replacement]] as $outputs
  | ($outputs | map(length) | max // 0) as $count
  | if $count == 0 then . else
      _gaps($pattern; $flags) as $gaps | range($count) as $choice
      | [range($gaps | length) as $at | $gaps[$at] + $outputs[$at][$choice]] | add
    end;
def sub($pattern; replacement): sub($pattern; replacement; null);
def gsub($pattern; replacement; $flags): sub($pattern; replacement; "g" + $flags);
def gsub($pattern; replacement): gsub($pattern; replacement; null);

def localtime: _require_utc | gmtime;
def strflocaltime($layout): _require_utc | strftime($layout);
def todateiso8601: strftime("%FT%TZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;

def stderr: _print_error as $_ | .;
def debug(messages): [messages | ["DEBUG:", .] | "\(.)\n" | stderr] as $_ | .;
def debug: debug(.);
def halt: halt(0);
def halt_error($status): (if type == "string" then . else "\(.)\n" end | stderr) | halt($status);
def halt_error: halt_error(5);
