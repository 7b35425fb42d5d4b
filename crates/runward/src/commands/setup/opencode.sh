#!/bin/sh
# Made by `runward setup opencode`. With no command, it is the user's own terminal that opencode is opening.
[ $# -ge 2 ] || exec "${SHELL:-/bin/sh}" "$@"
shift $(($# - 1))
exec RUNWARD agent-shell opencode -- "$1"
