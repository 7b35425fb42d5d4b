#!/bin/sh
# Made by `runward setup claude`. Claude Code puts it before its shell commands, and before its hooks and MCP servers too.
# Those two are the user's own, and run as they would without it.
case "${AI_AGENT-}:$1" in
  *_agent:* | *'pwd -P >'*-cwd*) ;;
  *_harness:*) exec bash -c "$1" ;;
  *) [ -z "${CLAUDE_PROJECT_DIR-}" ] || exec bash -c "$1" ;;
esac
exec RUNWARD agent-shell claude -- "$1"
