#!/usr/bin/env bash
# Run the tests that need an NVIDIA GPU, TensorRT 8.5 to 10 and the test data.
# They build over twenty engines, one at a time. On an H100 or H200 one takes about 40 s if a timing cache covers it,
# else from 6 to 11 minutes.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib.sh

need_build_tools
need_pytorch
export PITVIPER_TEST_TRAINING=$venv/bin/python
cargo test --release --locked --lib -- --ignored
if command -v compute-sanitizer >/dev/null; then
  for tool in memcheck initcheck racecheck synccheck; do
    runner="compute-sanitizer --error-exitcode 1 --tool $tool"
    cargo test --release --locked --lib --config "target.'cfg(all())'.runner='$runner'" -- --ignored --test-threads 1 \
      --skip events_give_no_time # It makes the driver refuse a call, which memcheck counts as an error.
  done
else
  echo "SKIPPED the kernels' memory checks: needs compute-sanitizer" >&2
fi
cargo test --release --locked --test system -- --ignored gpu:: "$@"
