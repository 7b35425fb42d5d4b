# shellcheck shell=sh disable=SC2154,SC2086
# Finds and ends a job's processes on the remote host. $leader is its process group, and $tag is in its environment.

# Lists the job's processes, leaving out $1 and all below it. $2 names some that were found before.
# Parents come first, or a shell would see its child killed and go on to its next command.
members() {
  {
    if [ -r /proc/self/stat ]; then
      grep -lF -e "$tag" /proc/[0-9]*/environ
      cat /proc/[0-9]*/stat
    else
      ps -A -o pid= -o stat= -o ppid= -o pgid=
    fi
  } 2>/dev/null | awk -v leader="$leader" -v spared="$1" -v known="$2" '
    BEGIN { for (n = split(known, list); n > 0; n--) ours[list[n]] = 1 }
    /^\/proc\// { split($0, path, "/"); ours[path[3]] = 1; next }
    { sub(/ \(.*\) /, " ") }
    $1 ~ /^[0-9]+$/ && $1 > 1 && $2 !~ /^Z/ { parent[$1] = $3; if ($4 == leader) ours[$1] = 1 }
    END {
      for (pid in parent) {
        found = 0
        for (at = pid; (at in parent) && at != spared && ++steps[pid] < 4096; at = parent[at])
          if (at in ours) found = 1
        if (found && at != spared) level[steps[pid]] = level[steps[pid]] pid " "
      }
      for (depth = 0; depth <= 4096; depth++) if (depth in level) printf "%s", level[depth]
    }'
}

# Counts tenths of a second in $waited. POSIX promises only whole seconds.
nap() {
  if sleep 0.1; then waited=$((waited + 1)); else sleep 1; waited=$((waited + 10)); fi
}

# Sends TERM, and after two seconds KILL. $1 is the caller's pid. Fails if a process is left.
end_tree() {
  waited=0
  left=$(members "$1" "")
  kill -s TERM $left
  kill -s CONT $left
  while left=$(members "$1" "$left") && [ -n "$left" ]; do
    [ "$waited" -lt 50 ] || return 1
    [ "$waited" -lt 20 ] || kill -s KILL $left
    nap
  done
  [ -z "$left" ]
}
