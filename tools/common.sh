# shellcheck shell=bash
# Sourced by the scripts beside it.
set -euo pipefail
script=$(realpath "$0")
root=$(dirname "$(dirname "$script")")
jobs=${JOBS:-$(nproc)}

say() { echo "${script##*/}: $*" >&2; }
die() { say "$@"; exit 1; }

# Prints the comment at the top of the script, and ends: with 0 if given --help, or else with 2.
usage() {
  if [[ ${1-} == --help || ${1-} == -h ]]; then
    sed -n '2,/^[^#]/s/^# \?//p' "$script" | grep -v '^shellcheck'
    exit 0
  fi
  say "unexpected argument '${1-}'; see --help"
  exit 2
}

# build PRESET [TARGET...]: keeps standard output free for results.
build() {
  (cd "$root" && cmake --preset "$1" --log-level=WARNING >/dev/null) &&
    ninja -C "$root/build/$1" -j "$jobs" "${@:2}" >&2
}

# The archives from which this system takes Debian itself. apt reads both formats of sources for us.
debian_archives() {
  local release suite
  release=$(debian_release)
  for suite in "$release-backports" "$release" oldstable stable; do
    # shellcheck disable=SC2016  # apt expands this.
    apt-get indextargets --no-release-info --format '$(REPO_URI)' \
      "Release: $suite" 'Component: main' 'Identifier: Packages'
  done | awk '!seen[$0]++'
}

# Such as bookworm or trixie.
debian_release() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# check_notices DIR: that an installation has the notices of libraft and of the code that is compiled in.
check_notices() {
  local name
  [[ ! -e $1/MISSING ]] || die "these notices are missing: $(xargs <"$1/MISSING")"
  for name in asio boost cli11 expected fmt json libraft rapidcheck tomlplusplus utfcpp xxhash; do
    grep -qsi copyright "$1/$name" || die "the notice of $name is not installed"
  done
  grep -q 'links statically or dynamically' "$1/libraft" || die "libraft's notice lacks the linking exception"
  for name in README common-licenses/{LGPL-3,GPL-3}; do
    [[ -s $1/$name ]] || die "libraft's licence asks for $name among the notices"
  done
}
