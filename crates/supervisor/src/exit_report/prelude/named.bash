# Adds to the report a name and the code that defines it, for each thing that the user defined.
__runward_named() {
  builtin local IFS=$'\n' __runward_name
  for __runward_name in $(builtin compgen -v); do
    case $__runward_name in
      __runward_* | _ | BASH | BASH_* | BASHOPTS | BASHPID | SHELLOPTS | EPOCHREALTIME | EPOCHSECONDS | SECONDS) ;;
      RANDOM | SRANDOM | LINENO | PPID | UID | EUID | GROUPS | FUNCNAME | PIPESTATUS | DIRSTACK | HISTCMD) ;;
      PWD | OLDPWD | SHLVL | IFS | OPTIND | HOSTNAME | HOSTTYPE | MACHTYPE | OSTYPE | COMP_WORDBREAKS) ;;
      *) builtin printf '\0%s\0' "$__runward_name"; builtin declare -p "$__runward_name" ;;
    esac
  done
  for __runward_name in $(builtin compgen -A function); do
    case $__runward_name in
      __runward_* | trap) ;;
      *) builtin printf '\0%s()\0' "$__runward_name"; builtin declare -f "$__runward_name" ;;
    esac
  done
  builtin printf '\0the rest\0'
  builtin declare -Fx
  builtin alias -p
  builtin umask -p
  builtin declare -p OLDPWD
  builtin shopt -p dotglob extglob globstar nocaseglob nullglob
}
