# What scripts/release and scripts/release-check share.
# shellcheck disable=SC2034 # They use the variable.

case $(uname -sm) in
  'Linux x86_64') host=linux-x64 ;;
  'Linux aarch64') host=linux-arm64 ;;
  *) fail "this script runs on Linux, on x64 or arm64" ;;
esac

version_of() { "$@" --version | cut -d ' ' -f 2; }
