#!/usr/bin/env bash
# Run the tests that need an NVIDIA GPU, TensorRT 8.5 to 10 and the test data.
# They build about fifteen engines: minutes in all with a timing cache that suits the GPU, and hours without.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib.sh

need_build_tools
cargo test --release --locked --lib -- --ignored
cargo test --release --locked --test system -- --ignored gpu:: "$@"
