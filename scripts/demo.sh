#!/usr/bin/env bash
# Install what is missing, build, and run the demo. Arguments go to `pitviper demo`.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib.sh

# A copy of the test data beside the repository spares the download of the model and the footage.
if [[ -z ${PITVIPER_TEST_DATA:-} && -d ../shared/data ]]; then
  export PITVIPER_TEST_DATA=../shared/data
fi

need_build_tools
[[ -x ${CARGO_TARGET_DIR:-target}/release/pitviper ]] || echo "The first build takes about 15 minutes on two cores." >&2
exec cargo run --release --locked -- demo "$@"
