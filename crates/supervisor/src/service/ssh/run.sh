# shellcheck shell=sh disable=SC2154,SC2016,SC2034
# Runs $script in $directory on the remote host, after tree.sh. Nothing of the job runs before the word `go`.

leader=$$
command -v awk >/dev/null || { echo "awk is not installed there" >&2; exit 1; }
CDPATH='' cd -- "$directory" 2>/dev/null || { printf 'cannot enter %s\n' "$directory" >&2; exit 1; }
printf '\n%s %s\n' "$token" $$
printf '\n%s %s\n' "$token" $$ >&2
read -r word && [ "$word" = go ] || exit 1
[ "$has_stdin" ] || exec </dev/null

# This shell's own remarks, such as "Terminated", are not the job's output.
exec 4>&2 5<&0 2>/dev/null </dev/null
# A `kill 0` in the command must not cost it its result.
trap : HUP INT QUIT TERM

# Without a terminal sshd signals nobody when the connection goes. It only exits.
(
  trap : HUP INT QUIT TERM
  while kill -0 "$PPID" && kill -0 $$; do sleep 1; done
  end_tree "$(exec sh -c 'echo $PPID')"
) >/dev/null 4>&- 5<&- &
watcher=$!

if command -v bash >/dev/null; then set -- bash --norc; else set -- sh; fi
printf %s "$script" | (
  export "${tag?}"
  exec "$@" -c 'eval "$(cat <&3)"' 3<&0 <&5 2>&4 4>&- 5<&-
)
code=$?
exec 5<&-

waited=0 lingers=0
if [ -n "$(members $$ "")" ] && nap && [ -n "$(members $$ "")" ]; then lingers=1; fi
printf '\036%s%03d%d' "$token" "$code" "$lingers"
printf '\036%s%03d%d' "$token" "$code" "$lingers" >&4
while [ "$lingers" = 1 ] && [ -n "$(members $$ "")" ]; do sleep 1; done
kill -s KILL -- -$$ || kill -s KILL "$watcher"
