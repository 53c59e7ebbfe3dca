#!/usr/bin/env bash
# Builds the stand-ins into FOLDER/nvidia, FOLDER/webcam and FOLDER/mode_list.so. They are never shipped.
# CC may name a cross compiler with its arguments, and pkg-config's variables a system root.
# Usage: tests/stand_in/build.sh FOLDER
set -euo pipefail

sources=$(dirname "$0")
folder=$1
read -ra compiler <<<"${CC:-cc}"
read -ra gstreamer <<<"$(pkg-config --cflags --libs gstreamer-video-1.0)"

# Usage: build SOURCE LIBRARY [FLAG...]
build() {
    local library=$folder/$2
    [[ ! $library -nt $sources/$1 ]] || return 0
    mkdir -p "$(dirname "$library")"
    "${compiler[@]}" -shared -fPIC -O1 -Wall -Wno-unused-result -o "$library.$$" "$sources/$1" "${@:3}"
    mv "$library.$$" "$library"
}

# GStreamer finds a plugin by its file's name, and takes the first file of each name.
build argus_source.c nvidia/libgstnvarguscamerasrc.so "${gstreamer[@]}"
build converter.c nvidia/libgstnvvidconv.so "${gstreamer[@]}"
build encoder.c nvidia/libgstnvencoder.so "${gstreamer[@]}"
build webcam.c webcam/libgstvideo4linux2.so "${gstreamer[@]}"
build mode_list.c mode_list.so -ldl
