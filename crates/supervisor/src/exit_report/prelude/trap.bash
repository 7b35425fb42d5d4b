# A shell has one exit trap. When the command sets its own, this puts the report in front of it.
trap() {
  { builtin local - && builtin set +x; } 2>/dev/null
  # shellcheck disable=SC2064
  builtin trap "$@" || builtin return
  [[ ${BASHPID:-$(($$ + BASH_SUBSHELL))} == "$$" ]] || builtin return 0
  builtin eval "builtin set -- $(builtin trap -p EXIT)"
  # shellcheck disable=SC2064,SC2154
  [[ ${3-} == "$__runward_trap"* ]] || builtin trap "$__runward_trap"$'\n'"${3-}" EXIT
}
