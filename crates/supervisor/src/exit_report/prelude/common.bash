exec 187<&-
unset BASH_ENV
__runward_named() { :; }
__runward_directory() { builtin printf '%s\n' "${PWD-}"; }
__runward_report() {
  builtin local __runward_status=$?
  # A subshell that is killed just after its fork still has this trap. The bash of macOS has no BASHPID.
  if [[ ${BASHPID:-$(($$ + BASH_SUBSHELL))} == "$$" ]]; then
    { builtin export -p; builtin printf '\0'; __runward_directory; __runward_named; builtin printf '\0end'; } >&188
  fi
  builtin return "$__runward_status"
}
# `&& :` keeps `set -e` out of the report, and the redirection hides it from `set -x`.
__runward_trap='{ __runward_report && :; } 2>/dev/null'
# shellcheck disable=SC2064
trap "$__runward_trap" EXIT
