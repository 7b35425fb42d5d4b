# What the scripts share: the project's root as the working directory, and ways to install the tools that they need.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
mkdir -p "${RUNWARD_TEST_TOOLS:=$root/target/tools}"
RUNWARD_TEST_TOOLS=$(cd "$RUNWARD_TEST_TOOLS" && pwd)
export RUNWARD_TEST_TOOLS
cd "$root" || exit

have() { command -v "$1" >/dev/null; }

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# need_programs PROGRAM:DEBIAN-PACKAGE...
need_programs() {
  local program missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for program in "$@"; do
    have "${program%:*}" || missing+=("${program#*:}")
  done
  ((${#missing[@]})) || return 0
  have apt-get || fail "install ${missing[*]}"
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
}

# need_conda DIRECTORY PACKAGE [OPTION...] installs from conda-forge into $RUNWARD_TEST_TOOLS/DIRECTORY.
need_conda() {
  local prefix=$RUNWARD_TEST_TOOLS/$1
  shift
  [[ -e $prefix/installed ]] && return
  have micromamba || fail "install micromamba, so that this script can install $1"
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  touch "$prefix/installed"
}
