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

last_release=b2637aa

# Builds the last release from git's history into $RUNWARD_TEST_TOOLS/released/runward, for the upgrade tests.
build_last_release() {
  local prefix=$RUNWARD_TEST_TOOLS/released build_dir
  [[ -e $prefix/built-$last_release ]] && return
  git cat-file -e "$last_release^{commit}" || fail "the upgrade tests need a clone that has commit $last_release"
  rm -rf "$prefix"
  mkdir -p "$prefix/source"
  git archive "$last_release" | tar -x -m -C "$prefix/source"
  build_dir=$(cargo metadata --no-deps --format-version 1 | sed 's/.*"build_directory":"\([^"]*\)".*/\1/')
  # The shared build directory has most dependencies compiled. Cargo hashes the wrapper's path into the names of a
  # workspace's own artifacts, so the old crates cannot be taken for today's.
  (cd "$prefix/source" && CARGO_BUILD_BUILD_DIR=$build_dir RUSTC_WORKSPACE_WRAPPER=$(type -P env) \
    cargo build --locked --workspace --bin runward --target-dir "$prefix/target")
  cp "$prefix/target/debug/runward" "$prefix/runward"
  rm -rf "$prefix/source" "$prefix/target"
  touch "$prefix/built-$last_release"
}
