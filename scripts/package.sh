#!/usr/bin/env bash
# Builds dist/pitviper_VERSION_ARCHITECTURE.deb on an x86-64 Debian or Ubuntu machine, installing
# the tools that are missing, and prints its path.
# Usage: scripts/package.sh [arm64|amd64]
set -euo pipefail
# shellcheck source=cross/common.sh
source "$(dirname "$0")/../cross/common.sh"

architecture=${1:-arm64}
cd "$repo"
umask 022

case $architecture in
arm64)
    need_packages binutils qemu-user-static
    binary=$(cross/build.sh)
    pitviper=(run_arm64 "$binary")
    ;;
amd64)
    need_packages binutils gcc libclang-dev pkg-config libgstrtspserver-1.0-dev
    cargo build --locked --release
    binary=${CARGO_TARGET_DIR:-target}/release/pitviper
    pitviper=("$binary")
    ;;
*)
    say "usage: $0 [arm64|amd64]"
    exit 2
    ;;
esac

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
chmod 755 "$stage"

# Usage: generate KIND PATH-UNDER-/usr/share
generate() {
    mkdir -p "$(dirname "$stage/usr/share/$2")"
    "${pitviper[@]}" generate "$1" >"$stage/usr/share/$2"
}

shopt -s nullglob
install -D "$binary" "$stage/usr/bin/pitviper"
install -d "$stage/etc/pitviper"
install -D -m 644 -t "$stage/lib/systemd/system" systemd/*
# In the repository's layout, so that the pages' links hold.
for file in README.md LICENSE-* docs/*.md docs/images/* configs/*; do
    install -D -m 644 "$file" "$stage/usr/share/doc/pitviper/$file"
done
cat LICENSE-MIT LICENSE-APACHE >"$stage/usr/share/doc/pitviper/copyright"

generate bash bash-completion/completions/pitviper
generate fish fish/vendor_completions.d/pitviper.fish
generate zsh zsh/vendor-completions/_pitviper
generate man man/man1/pitviper.1
gzip -9n "$stage/usr/share/man/man1/pitviper.1"

version=$(crate_version)
size=$(du -sk --apparent-size "$stage" | cut -f 1)
install -D -t "$stage/DEBIAN" cross/debian/{preinst,postinst,prerm,postrm}
sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$architecture/" -e "s/@SIZE@/$size/" \
    -e "s/@GLIBC@/$(glibc_needed "$binary")/" cross/debian/control >"$stage/DEBIAN/control"
(cd "$stage" && find lib usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

package=dist/pitviper_${version}_$architecture.deb
mkdir -p dist
# Every dpkg reads xz; Ubuntu's default, zstd, is unknown to Debian 11's.
dpkg-deb --root-owner-group -Zxz --build "$stage" "$package" >/dev/null
echo "$package"
