#!/usr/bin/env bash
# Boots an emulated arm64 machine with systemd, the kernel's test cameras and no network, and tests
# the package in it. The tests are in cross/guest/. Logs are left in dist/guest/.
# Usage: cross/test-guest.sh [PACKAGE]
set -euo pipefail
# shellcheck source=cross/common.sh
source "$(dirname "$0")/common.sh"

package=${1:-$repo/dist/pitviper_$(crate_version)_arm64.deb}
[[ -f $package ]] || die "$package does not exist: run scripts/package.sh"
need_packages qemu-system-arm

# The guest has the package's dependencies and no other part of GStreamer.
dependencies=$(dpkg-deb --field "$package" Depends | sed 's/ ([^)]*)//g; s/ //g')
"$repo/cross/guest/image.sh" "$cache/guest" "$dependencies"

share=$repo/dist/guest
rm -rf "$share"
mkdir -p "$share"
cp "$repo"/cross/guest/* "$repo/cross/checks.sh" "$share"
cp "$package" "$share/pitviper.deb"
cp "$repo/src/capture/simulated/detector.onnx" "$share/best.onnx"

# The stand-ins for NVIDIA's plugins, from the compiler and the sysroot that built the package.
CC="$cache/zig/bin/python -m ziglang cc -target aarch64-linux-gnu.2.31" PKG_CONFIG_SYSROOT_DIR=$sysroot \
    PKG_CONFIG_LIBDIR=$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$sysroot/usr/share/pkgconfig \
    "$repo/tests/stand_in/build.sh" "$share/stand-in"

# The same package with a higher version, to upgrade to.
dpkg-deb --raw-extract "$package" "$share/next"
cp "$share/next/usr/share/doc/pitviper/README.md" "$share"
sed -i '/^Version:/s/$/+next/' "$share/next/DEBIAN/control"
dpkg-deb --root-owner-group -Znone --build "$share/next" "$share/pitviper-next.deb" >/dev/null
rm -r "$share/next"

touch "$share/report"
timeout --foreground 120m qemu-system-aarch64 \
    -machine virt -accel tcg -cpu cortex-a72 -smp 2 -m 2G -nic none -display none -monitor none \
    -kernel "$cache/guest/kernel" -initrd "$cache/guest/initrd" \
    -append 'root=/dev/vda rw console=ttyAMA0 fsck.mode=skip panic=-1' \
    -drive "file=$cache/guest/disk,format=raw,if=virtio,snapshot=on" \
    -virtfs "local,path=$share,mount_tag=share,security_model=none" \
    -device virtio-rng-pci -serial "file:$share/console.log" &
guest=$!
trap 'kill "$guest" 2>/dev/null || true' EXIT
tail --lines=+1 --follow --pid="$guest" "$share/report"

[[ $(tail -n 1 "$share/report") =~ ^[0-9]+\ passed,\ 0\ failed$ ]] ||
    die "the guest's tests failed or did not finish: its logs are in $share"
