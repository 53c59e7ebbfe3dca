#!/usr/bin/env bash
# Checks that the arm64 package suits JetPack 5.1, and that its binary, run under qemu-user with
# glibc 2.31, detects what the x86-64 build does.
# Usage: cross/test-package.sh X86-64-BINARY [PACKAGE]
set -euo pipefail
# shellcheck source=cross/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=cross/checks.sh
source "$repo/cross/checks.sh"

[[ -x ${1:-} ]] || die "usage: $0 X86-64-BINARY [PACKAGE]"
native=$1
package=${2:-$repo/dist/pitviper_$(crate_version)_arm64.deb}
data=$(realpath -m "${PITVIPER_TEST_DATA:-$repo/../shared/data}")
[[ -f $package ]] || die "$package does not exist: run scripts/package.sh"

need_packages binutils procps qemu-user-static systemd gstreamer1.0-plugins-{base,good}
"$repo/cross/sysroot.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
binary=$root/usr/bin/pitviper
dpkg-deb --extract "$package" "$root"

# pitviper reads models in a child process, which the host's kernel cannot start by itself.
printf '#!/bin/bash\nexec qemu-aarch64-static %q "$@"\n' "$binary" >"$work/worker"
chmod +x "$work/worker"

the_package_is_at_most_20_MB() {
    local bytes
    bytes=$(stat --format %s "$package")
    note "$(numfmt --to=si --format=%.1f "$bytes")B, with a binary of" \
        "$(stat --format %s "$binary" | numfmt --to=si --format=%.1f)B"
    ((bytes <= 20000000))
}

it_has_a_man_page_completions_docs_and_sample_rigs() {
    cd "$root/usr/share"
    zgrep '^\.TH pitviper' man/man1/pitviper.1.gz
    bash -n bash-completion/completions/pitviper
    grep -q replay bash-completion/completions/pitviper
    grep -q replay zsh/vendor-completions/_pitviper
    grep -q replay fish/vendor_completions.d/pitviper.fish
    ls doc/pitviper/{copyright,docs/install.md,configs/*.yaml}
    local page link
    for page in doc/pitviper/README.md doc/pitviper/docs/*.md; do
        while read -r link; do
            ls "$(dirname "$page")/$link"
        done < <(grep -oP '\]\(\K(?!https?:)[^)#]+' "$page")
    done
}

it_recommends_all_that_tensorrt_needs_to_load() {
    local needed
    for needed in libnvinfer{8,10} libnvonnxparsers{8,10} libnvinfer-plugin{8,10} \
        nvidia-l4t-dla-compiler libcudla-{11-4,12-2,12-6}; do
        dpkg-deb --field "$package" Recommends | grep -w -e "$needed"
    done
}

it_links_only_to_glibc_glib_and_gstreamer() {
    readelf --file-header "$binary" | grep AArch64
    readelf --dynamic "$binary" | grep -oP 'NEEDED.*\[\K[^]]+' >"$work/libraries"
    refute grep -vP '^(ld-linux-aarch64|lib(c|m|dl|rt|util|pthread|(glib|gobject|gio)-2\.0|gst\w+-1\.0))\.so' \
        "$work/libraries"
}

it_needs_no_glibc_after_2.31() {
    note "needs $(glibc_needed "$binary")"
    dpkg --compare-versions "$(glibc_needed "$binary")" le 2.31
}

# Usage: symbols_are_older_than PREFIX VERSION
symbols_are_older_than() {
    local newest
    readelf --wide --dyn-syms "$binary" | awk -v prefix="^$1" '$7 == "UND" && $8 ~ prefix { print $8 }' \
        >"$work/symbols"
    # A symbol that the libraries' lists lack counts as newer than any.
    newest=$(awk 'FILENAME != ARGV[ARGC - 1] { sub(/@.*/, "", $1); since[$1] = $2; next }
        { print ($1 in since ? since[$1] : 99), $1 }' "$sysroot"/symbols/* "$work/symbols" |
        sort -V | tail -n 1)
    note "newest of $(wc -l <"$work/symbols"): $newest"
    [[ -n $newest ]]
    dpkg --compare-versions "${newest% *}" lt "$2"
}

it_needs_no_gstreamer_after_1.16() {
    symbols_are_older_than '_?gst_' 1.17
}

it_needs_no_glib_after_2.64() {
    symbols_are_older_than g_ 2.65
}

systemd_accepts_the_units() {
    cp -r "$root/lib/systemd/system" "$work/units"
    cd "$work/units"
    sed -i "s|/usr/bin/pitviper|$binary|" ./*.service
    # An unknown directive is only a warning, so any mention of a unit counts as a failure.
    SYSTEMD_UNIT_PATH=$PWD: systemd-analyze verify --man=no pitviper.service pitviper@any.service \
        pitviper-argus-restart.{path,service} 2>&1 | tee "$work/complaints"
    refute grep pitviper "$work/complaints"
}

the_service_starts_after_the_power_mode_is_set() {
    grep -x After=nvpmodel.service "$root/lib/systemd/system/pitviper.service"
}

the_instance_unit_differs_only_in_its_names() {
    cd "$root/lib/systemd/system"
    sed -e 's/ (%i)//; s/@%i//; s/%i\.yaml/rig.yaml/' pitviper@.service | diff pitviper.service -
}

# Replays a rig with both builds, as far as emulation has time for.
builds_agree_on() {
    local summary
    export XDG_STATE_HOME=$work/state
    "$native" replay --config "$1" | head -n 60 >"$work/x86-64.jsonl"
    PITVIPER_WORKER=$work/worker run_arm64 "$binary" replay --config "$1" |
        head -n 60 >"$work/aarch64.jsonl"
    summary=$("$repo/cross/compare_detections.py" "$work/x86-64.jsonl" "$work/aarch64.jsonl")
    note "$summary"
}

detections_match_on_the_demo() {
    "$native" demo --write "$work/demo"
    builds_agree_on "$work/demo/rig.yaml"
}

detections_match_through_gstreamer() {
    local ball='videotestsrc pattern=ball num-buffers=8 ! video/x-raw,width=320,height=240'
    "$native" demo --write "$work/ball"
    cat >"$work/ball/rig.yaml" <<RIG
cameras:
  visible: { gstreamer: "$ball,format=YUY2", live: false }
  infrared: { gstreamer: "$ball,format=GRAY16_LE", live: false }
model:
  path: $(echo "$work"/ball/*.onnx)
RIG
    builds_agree_on "$work/ball/rig.yaml"
}

detections_match_on_real_pictures() {
    local camera
    for camera in visible infrared; do
        mkdir -p "$work/real/$camera"
        cp "$data/msrs/$camera"/{00004N,00055D}.jpg "$work/real/$camera"
    done
    cat >"$work/real/rig.yaml" <<RIG
cameras:
  visible: { source: visible }
  infrared: { source: infrared }
model:
  path: "$data/models/yolox_nano.onnx"
RIG
    builds_agree_on "$work/real/rig.yaml"
}

check the_package_is_at_most_20_MB
check it_has_a_man_page_completions_docs_and_sample_rigs
check it_recommends_all_that_tensorrt_needs_to_load
check it_links_only_to_glibc_glib_and_gstreamer
check it_needs_no_glibc_after_2.31
check it_needs_no_gstreamer_after_1.16
check it_needs_no_glib_after_2.64
check systemd_accepts_the_units
check the_service_starts_after_the_power_mode_is_set
check the_instance_unit_differs_only_in_its_names
check detections_match_on_the_demo
check detections_match_through_gstreamer
if [[ -d $data/msrs || ${CI:-} == true ]]; then
    check detections_match_on_real_pictures
else
    echo "skip  detections match on real pictures: there is no $data/msrs (set PITVIPER_TEST_DATA)"
fi
summarise
