# Sourced by the scripts here and in .ci/. It moves to the repository's root.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# What is slow to make and the same for every clone lives outside the clone.
export PENLIGHT_CACHE="${PENLIGHT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/penlight}"
export JOBS="${JOBS:-$(getconf _NPROCESSORS_ONLN)}"

die() {
  echo "error: $*" >&2
  exit 1
}

has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

# apt_install PACKAGE...: installs those that are missing, and needs no privileges if none is.
apt_install() {
  has_apt || die "this needs Debian's packages: $*"
  local package missing=() sudo=() as_root
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | sed 's/^installed$/yes/') == *yes* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get update && apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  echo "Installing ${missing[*]}"
  # One at a time, since CI runs stages side by side.
  mkdir -p "$PENLIGHT_CACHE"
  as_root=(flock "$PENLIGHT_CACHE/apt.lock" "${sudo[@]}")
  # One update serves all the stages of a CI run.
  if [[ ! -f ${PENLIGHT_CI_SCRATCH:-}/apt-updated ]]; then
    # An unreachable third-party source fails the update, though the packages needed here can still be had.
    if ! "${as_root[@]}" apt-get update -qq; then
      echo "warning: apt-get update failed; trying the lists at hand" >&2
    elif [[ -n ${PENLIGHT_CI_SCRATCH:-} ]]; then
      touch "$PENLIGHT_CI_SCRATCH/apt-updated"
    fi
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "${missing[@]}"
}

# conda_install NAME PACKAGE...: prints the folder under $PENLIGHT_CACHE that has these packages of conda-forge's.
conda_install() {
  local prefix
  prefix=$PENLIGHT_CACHE/$1-$(cksum <<<"${*:2}" | cut -d' ' -f1)
  mkdir -p "$PENLIGHT_CACHE"
  (
    if command -v flock >/dev/null; then flock 9; fi
    [[ ! -f $prefix/complete ]] || exit 0
    command -v micromamba >/dev/null || die "installing $1 needs micromamba (github.com/mamba-org/micromamba-releases)"
    echo "Installing $1 in $prefix"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "${@:2}" && touch "$prefix/complete"
  ) 9>"$prefix.lock" >&2 || exit
  echo "$prefix"
}

# Debian 12's Node is too old for the web package's tools, and for relaxed SIMD.
install_node() { conda_install node nodejs=24; }
