#!/usr/bin/env bash
# Makes the arm64 sysroot that the binary is linked against and, under qemu-user, run in.
set -euo pipefail
# shellcheck source=cross/common.sh
source "$(dirname "$0")/common.sh"

packages=libgstreamer1.0-dev,libgstreamer-plugins-base1.0-dev
packages+=,gstreamer1.0-plugins-base,gstreamer1.0-plugins-good
# These come without their dependencies, which include every "bad" plugin and all that those need.
alone='libgstrtspserver-1.0-0 libgstrtspserver-1.0-dev'

[[ $(cat "$sysroot/.packages" 2>/dev/null) != "$packages $alone" ]] || exit 0

say "Making the arm64 sysroot in $sysroot"
mkdir -p "$cache"
rm -rf "$sysroot"
extract_debian "$sysroot" "$packages" --skip=download/empty,essential/unlink,cleanup/apt/cache \
    --extract-hook="cd \"\$1/var/cache/apt/archives\" && APT_CONFIG=\$MMDEBSTRAP_APT_CONFIG apt-get -qq download $alone"
for package in $alone; do
    dpkg-deb --extract "$sysroot/var/cache/apt/archives/${package}_"*.deb "$sysroot"
done

# Each library's symbols file says which release introduced each symbol.
mkdir "$sysroot/symbols"
for library in libglib2.0-0 libgstreamer1.0-0 libgstreamer-plugins-base1.0-0 libgstrtspserver-1.0-0; do
    dpkg-deb --info "$sysroot/var/cache/apt/archives/${library}_"*.deb symbols \
        >"$sysroot/symbols/$library"
done
rm "$sysroot"/var/cache/apt/archives/*.deb

# An absolute link would lead to the host's own libraries.
find "$sysroot/lib" "$sysroot/usr/lib" -type l -lname '/*' -print0 |
    while IFS= read -r -d '' link; do
        ln -sfnr "$sysroot$(readlink "$link")" "$link"
    done

echo "$packages $alone" >"$sysroot/.packages"
