# Reports a shell's state from an exit trap, where bash_hook.c cannot be preloaded. The two print the same.
exec 187<&-
unset BASH_ENV
__runward_directory() { builtin printf '%s\n' "${PWD-}"; }
# A name and the code that defines it, for each variable and function.
__runward_definitions() {
  builtin local IFS=$'\n' __runward_name
  for __runward_name in $(builtin compgen -v -X 'BASH_*'); do
    builtin printf '\0%s\0' "$__runward_name"
    builtin declare -p "$__runward_name"
  done
  for __runward_name in $(builtin compgen -A function); do
    builtin printf '\0%s()\0' "$__runward_name"
    builtin declare -f "$__runward_name"
  done
  builtin printf '\0the rest\0'
  builtin declare -Fx
  builtin alias -p
  builtin umask -p
  builtin declare -p OLDPWD
  builtin shopt -p dotglob extglob failglob globstar nocaseglob nullglob
  builtin printf '\0the origins\0'
  builtin shopt -s extdebug
  for __runward_name in $(builtin compgen -A function); do builtin declare -F "$__runward_name"; done
}
__runward_report() {
  builtin local __runward_status=$?
  # A subshell that is killed just after its fork still has this trap. The bash of macOS has no BASHPID.
  if [[ ${BASHPID:-$(($$ + BASH_SUBSHELL))} == "$$" ]]; then
    {
      builtin export -p
      builtin printf '\0'
      __runward_directory
      if [[ ${__runward_is_named-} ]] || builtin compgen -A function -X '__runward_*' >/dev/null; then
        __runward_definitions
      fi
      builtin printf '\0end'
    } >&188
  fi
  builtin return "$__runward_status"
}
# `&& :` keeps `set -e` out of the report, and the redirections hide it from `set -x` and from a DEBUG trap's output.
trap '{ __runward_report && :; } >/dev/null 2>&1' EXIT
