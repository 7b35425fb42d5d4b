# Goes before a filter that may use it. The engine's own `del` reorders keys, creates the missing
# parents of a path, and counts an index after earlier ones have gone.
# Without `first`, each step of the last `reduce` counts towards the engine's limit on recursion.
def _set_of(f): reduce (f | tostring) as $key ({}; .[$key] = true);
def _indices($length):
  if type == "number" then floor | if . < 0 then . + $length else . end
  elif type == "object" then . as $slice | [range($length)][$slice.start:$slice.end][]
  else error("Cannot delete \(type) element of array") end;
def _without($keys):
  if type == "object" then
    _set_of($keys[] | strings) as $gone | with_entries(select($gone[.key] | not))
  elif type == "array" then
    length as $length | _set_of($keys[] | _indices($length)) as $gone
    | [range($length) as $at | select($gone[$at | tostring] | not) | .[$at]]
  else error("Cannot delete fields from \(type)") end;
def delpaths($paths):
  if any($paths[]; length == 0) then null else
    . as $whole
    | ($paths | group_by(.[:-1]) | map({parent: .[0][:-1], keys: map(.[-1])})
      | map(select(.parent as $parent | $whole | getpath($parent) != null))
      | sort_by(0 - (.parent | length))) as $groups
    | reduce $groups[] as $group (.; first(getpath($group.parent) |= _without($group.keys)))
  end;
def del(f): delpaths([path(f)]);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
