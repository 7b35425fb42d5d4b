# Reports the directory, and a changed PATH, in the form that Windows programs understand.
__runward_directory() { builtin pwd -W; }
__runward_path=$PATH
__runward_report_for_windows() {
  builtin local __runward_status=$? __runward_new=${PATH-}
  if [[ $__runward_new != "$__runward_path" ]]; then
    # What it began with has Git's own directories in front, which other jobs must not get.
    __runward_new=$(/usr/bin/cygpath -wp "${__runward_new/"$__runward_path"//__runward_same_path}")
  fi
  PATH=$__runward_new __runward_report
  builtin return "$__runward_status"
}
builtin trap '{ __runward_report_for_windows && :; } >/dev/null 2>&1' EXIT
{ builtin export -p; builtin printf '\0'; } >&188
