# Installs what is missing on Debian or Ubuntu. Sourced by the other scripts.
# shellcheck shell=bash

cache=${XDG_CACHE_HOME:-$HOME/.cache}/pitviper

build_packages=(
  build-essential ca-certificates curl pkg-config libclang-dev libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev
  libgstrtspserver-1.0-dev gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-bad
  gstreamer1.0-plugins-ugly gstreamer1.0-libav
)

need_packages() {
  local missing=() package sudo=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || sudo=(sudo)
  # One unreachable third-party source must not stop the installation.
  "${sudo[@]}" apt-get update -qq >&2 || true
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# The distributions' own Rust is too old, so a missing or old one is replaced through rustup.
need_rust() {
  local wanted have
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
  have=$(cargo --version 2>/dev/null | cut -d' ' -f2) || true
  if [[ -n $have ]] && printf '%s\n' "$wanted" "$have" | sort --check=quiet --version-sort; then
    return 0
  fi
  echo "Installing Rust $wanted or later" >&2
  command -v rustup >/dev/null || curl --proto '=https' -fsS https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
  rustup toolchain install stable >&2
  export RUSTUP_TOOLCHAIN=stable
}

need_build_tools() {
  need_packages "${build_packages[@]}"
  need_rust
}

# need_python NAME PACKAGE... makes a virtual environment with those packages, and sets $venv to it.
need_python() {
  venv=$cache/$1
  shift
  [[ $(cat "$venv/packages" 2>/dev/null) == "$*" ]] && return 0
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
  python3 -m venv --clear "$venv" && "$venv/bin/pip" install --quiet --disable-pip-version-check "$@" >&2 &&
    echo "$*" >"$venv/packages"
}

# need_pytorch is need_python for the training tool's libraries, 6 GB in all.
need_pytorch() {
  local libraries
  mapfile -t libraries <"$(dirname "${BASH_SOURCE[0]}")/training/requirements.txt"
  need_python training --no-compile "${libraries[@]}"
}
