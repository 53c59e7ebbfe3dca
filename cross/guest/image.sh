#!/usr/bin/env bash
# Makes the test guest's disk, kernel and initial RAM disk in the given folder: Debian 11 for arm64
# with systemd and the given packages. It boots into `main.sh` of the folder that the host shares.
# Usage: image.sh FOLDER PACKAGE,PACKAGE,...
set -euo pipefail
# shellcheck source=cross/common.sh
source "$(dirname "$0")/../common.sh"

folder=$1
packages=systemd-sysv,udev,dbus,kmod,jq,sudo,socat,v4l-utils,initramfs-tools,linux-image-arm64,$2
recipe=$(cat "$0" "$repo/cross/guest/guest-test.service" <(echo "$packages") | sha256sum)

[[ $(cat "$folder/recipe" 2>/dev/null) != "$recipe" ]] || exit 0
((EUID == 0)) || die "making the guest's image needs root"

say "Making the guest's image in $folder"
need_packages mmdebstrap debian-archive-keyring qemu-user-static arch-test e2fsprogs

# The packages' own scripts are aarch64 programs, which the kernel must hand to qemu-user.
if ! arch-test arm64 >/dev/null; then
    need_packages binfmt-support
    update-binfmts --enable qemu-aarch64
    trap 'update-binfmts --disable qemu-aarch64' EXIT
fi

root=$folder/root
rm -rf --one-file-system "$folder"
mkdir -p "$root/etc/initramfs-tools/conf.d"
printf '%s\n' MODULES=list COMPRESS=gzip >"$root/etc/initramfs-tools/conf.d/guest"
printf '%s\n' virtio_pci virtio_blk ext4 9pnet_virtio >"$root/etc/initramfs-tools/modules"

QEMU_CPU=cortex-a72 mmdebstrap --mode=root --variant=apt --architectures=arm64 \
    --keyring=/usr/share/keyrings/debian-archive-keyring.gpg --include="$packages" \
    --skip=check/empty --dpkgopt=force-unsafe-io --dpkgopt=force-confold \
    bullseye "$root" "$debian_mirror"

echo guest >"$root/etc/hostname"
echo 'share /mnt 9p trans=virtio,version=9p2000.L,msize=262144 0 0' >"$root/etc/fstab"
cp "$repo/cross/guest/guest-test.service" "$root/etc/systemd/system/"
ln -s ../guest-test.service "$root/etc/systemd/system/multi-user.target.wants/"
rm -rf "$root/etc/systemd/system/timers.target.wants"

cp "$root"/boot/vmlinuz-* "$folder/kernel"
cp "$root"/boot/initrd.img-* "$folder/initrd"
mke2fs -q -t ext4 -d "$root" "$folder/disk" 3G
rm -rf --one-file-system "$root"
echo "$recipe" >"$folder/recipe"
