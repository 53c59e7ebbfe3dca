# shellcheck shell=bash
# Paths and small functions shared by the build and test scripts.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/lib.sh
source "$repo/scripts/lib.sh"

# Tools, root file systems and compiled dependencies: slow to make, so they outlive a checkout.
cache=${PITVIPER_CROSS_CACHE:-$cache/cross}
sysroot=$cache/sysroot
debian_mirror=${PITVIPER_DEBIAN_MIRROR:-http://deb.debian.org/debian}

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "error: $*"
    exit 1
}

# Unpacks Debian 11 arm64 packages and their dependencies into a folder, running none of them.
# Debian 11 has the glibc (2.31) and the kernel series (5.10) of JetPack 5.
# Usage: extract_debian FOLDER PACKAGE,PACKAGE,... [MMDEBSTRAP OPTION...]
extract_debian() {
    local folder=$1 packages=$2 mode=root
    shift 2
    ((EUID == 0)) || mode=chrootless
    need_packages mmdebstrap debian-archive-keyring
    mmdebstrap --quiet --mode="$mode" --variant=extract --architectures=arm64 --skip=check/qemu \
        --keyring=/usr/share/keyrings/debian-archive-keyring.gpg --include="$packages" "$@" \
        bullseye "$folder" "$debian_mirror" >&2
}

# Runs an aarch64 program against the sysroot's libraries and GStreamer plugins.
run_arm64() {
    # The nearest to a Jetson's cores: half-precision arithmetic and no SVE. QEMU 7.1 added it.
    local cpu=cortex-a76
    [[ $(qemu-aarch64-static -cpu help) == *$cpu* ]] || cpu=cortex-a72
    # GStreamer's plugin scanner is an aarch64 program too, which the host cannot start.
    GST_REGISTRY_FORK=no GST_REGISTRY=$sysroot/registry.bin \
        GST_PLUGIN_SYSTEM_PATH=$sysroot/usr/lib/aarch64-linux-gnu/gstreamer-1.0 \
        QEMU_CPU=$cpu QEMU_LD_PREFIX=$sysroot qemu-aarch64-static "$@"
}

crate_version() {
    sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q}' "$repo/Cargo.toml"
}

# The newest version of glibc from which a binary takes a symbol.
glibc_needed() {
    readelf --wide --version-info "$1" | grep -oP 'Name: GLIBC_\K[0-9.]+' | sort -V | tail -n 1
}
