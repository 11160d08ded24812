# shellcheck shell=bash
# Helpers that the scripts share.

# Downloads and tool environments, kept between runs.
tools=${SQLGATE_TEST_TOOLS:-${TMPDIR:-/tmp}/sqlgate-tools-$UID}

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Makes a folder in a shared place, and refuses one that another user made first.
own_folder() {
  mkdir -p "$1"
  [[ -O $1 && ! -L $1 ]] || die "$1 belongs to another user"
  chmod 755 "$1"
}

# Installs Debian packages, through sudo unless run as root.
apt_install() {
  have apt-get || die "install these with your system's package manager, then try again: $*"
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  say "Installing $*"
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq "$@" >/dev/null
}

# need COMMAND PACKAGE...: installs the packages unless the command exists.
need() { have "$1" || apt_install "${@:2}"; }

# conda_env NAME PACKAGE...: installs packages from conda-forge into $tools/NAME, once.
conda_env() {
  local prefix=$tools/$1 conda
  [[ -e $prefix/.complete ]] && return
  conda=$(command -v micromamba mamba conda | head -n 1) || true
  [[ -n $conda ]] || die "micromamba is needed to install ${*:2}; see https://mamba.readthedocs.io"
  own_folder "$tools"
  rm -rf "$prefix"
  say "Installing ${*:2}"
  "$conda" create -y -q -p "$prefix" --override-channels -c conda-forge "${@:2}" >/dev/null
  touch "$prefix/.complete"
}

# python_env NAME REQUIREMENT...: installs Python packages into the virtual environment $tools/NAME, once for each list.
python_env() {
  local prefix=$tools/$1
  [[ -e $prefix/.complete && $(<"$prefix/.complete") == "${*:2}" ]] && return
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
  own_folder "$tools"
  say "Installing ${*:2}"
  python3 -m venv --clear "$prefix"
  "$prefix/bin/pip" install -q --disable-pip-version-check "${@:2}" >&2
  printf %s "${*:2}" >"$prefix/.complete"
}
