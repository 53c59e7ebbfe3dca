#!/usr/bin/env bash
# Install what is missing, build, and run the tests. Arguments go to `cargo test`.
# A test whose data or tool cannot be had prints SKIPPED; with CI set, it fails.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib.sh

need_build_tools
# The tools take minutes to install, so the build goes on meanwhile.
cargo test --release --locked --no-run &
build=$!

need_packages mosquitto mosquitto-clients openssl util-linux mount python3-gi gir1.2-gst-rtsp-server-1.0
need_packages gstreamer1.0-tools ffmpeg faketime
command -v promtool >/dev/null || need_packages prometheus || true
command -v chromium >/dev/null || need_packages chromium || true

if need_python reference onnxruntime opencv-python-headless pycocotools; then
  export PITVIPER_TEST_PYTHON=$venv/bin/python
fi
if need_pytorch && "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile ultralytics onnxruntime; then
  export PITVIPER_TEST_TRAINING=$venv/bin/python
fi
# The converters inside CVAT and Label Studio.
if need_python labelling --no-compile datumaro label-studio-sdk; then
  export PITVIPER_TEST_LABELLING=$venv/bin/python
fi
# A real TensorRT that parses and builds without a GPU.
if need_python rtx --no-deps 'tensorrt-rtx-cu13-libs==1.7.1.*'; then
  PITVIPER_TEST_RTX=$(echo "$venv"/lib/python*/site-packages/tensorrt_rtx_libs)
  export PITVIPER_TEST_RTX
fi

wait "$build"
# Inference is too slow to test without optimisation, and this build is also the demo's.
exec cargo test --release --locked --no-fail-fast "$@"
