# Sourced by the other scripts: where tools go, and how each kind is installed once.
# shellcheck shell=bash
export TESTKIT_TOOLS=${TESTKIT_TOOLS:-$HOME/.cache/rangemark-tools}
mkdir -p "$TESTKIT_TOOLS"

step() { printf '\n== %s\n' "$*"; }

# The library's cargo features, one a line.
library_features() { sed -n '/^\[features/,/^$/s/ = .*//p' Cargo.toml; }

# debian PACKAGE...
debian() {
  local package missing=() root=()
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || root=(sudo)
  "${root[@]}" apt-get update -qq
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# once FOLDER COMMAND...: fills a folder of the tools, unless this same command already has.
once() {
  local folder=$TESTKIT_TOOLS/$1
  shift
  [ "$(cat "$folder/.made-by" 2>/dev/null)" != "$*" ] || return 0
  rm -rf "$folder"
  "$@"
  echo "$*" >"$folder/.made-by"
}

# conda FOLDER [--no-deps] PACKAGE=VERSION...
conda() {
  command -v micromamba >/dev/null || { echo "micromamba is needed to install ${*:2}" >&2; return 1; }
  once "$1" micromamba create -q -y -p "$TESTKIT_TOOLS/$1" -c conda-forge "${@:2}"
}

# pypi FOLDER PACKAGE==VERSION...
pypi() {
  once "$1" python3 -m pip install -q --root-user-action=ignore --target "$TESTKIT_TOOLS/$1" "${@:2}"
}
