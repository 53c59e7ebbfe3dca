#!/usr/bin/env bash
# Cross-compiles pitviper for aarch64 and prints the path of the binary.
set -euo pipefail
# shellcheck source=cross/common.sh
source "$(dirname "$0")/common.sh"

target=aarch64-unknown-linux-gnu
# JetPack 4's glibc, below the supported 2.31, so that the binary can start there and refuse it.
glibc=2.27
zig_packages=(cargo-zigbuild==0.24.1 ziglang==0.17.1)
conda_rust=1.94.0

# Puts a Rust toolchain that has the aarch64 standard library on PATH.
find_rust() {
    if [[ ! -x $cache/rust/bin/cargo ]]; then
        [[ -d $(rustc --print target-libdir --target "$target" 2>/dev/null) ]] && return
        rustup target add "$target" >&2 && return
        command -v micromamba >/dev/null ||
            die "no Rust for $target: install rustup, or micromamba to take it from conda-forge"
        micromamba create --quiet --yes --prefix "$cache/rust" --channel conda-forge \
            "rust=$conda_rust" "rust-std-$target=$conda_rust" >&2
    fi
    PATH=$cache/rust/bin:$PATH
}

mkdir -p "$cache"
exec {lock}>"$cache/build.lock"
flock "$lock"

cd "$repo"
need_packages gcc libc6-dev libclang-dev pkg-config
find_rust
# Zig is the C compiler, and a linker that can aim at an old glibc.
need_python zig "${zig_packages[@]}"
PATH=$venv/bin:$PATH
cross/sysroot.sh

export CARGO_TARGET_DIR=$cache/target
export CARGO_ZIGBUILD_CACHE_DIR=$cache/zig-wrappers
export PKG_CONFIG_SYSROOT_DIR=$sysroot
export PKG_CONFIG_LIBDIR=$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$sysroot/usr/share/pkgconfig

# Cargo goes by modification times, and would take another checkout's newer binary for this one's.
if [[ $(cat "$cache/checkout" 2>/dev/null) != "$repo" ]]; then
    cargo clean --quiet --release --target "$target" --package pitviper
    echo "$repo" >"$cache/checkout"
fi

# The sysroot's libraries use a newer glibc than the binary does. What they need is theirs to find
# on the device, so the linker does not look for it.
cargo-zigbuild rustc --locked --release --target "$target.$glibc" --bin pitviper \
    -- -C link-arg=-Wl,--allow-shlib-undefined >&2
echo "$CARGO_TARGET_DIR/$target/release/pitviper"
