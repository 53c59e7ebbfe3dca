#!/usr/bin/env bash
# Install what is missing, build pitviper, and run scripts/train.py with these arguments.
set -euo pipefail
(
  cd "$(dirname "$0")/.."
  source scripts/lib.sh
  need_build_tools
  cargo build --release --locked --quiet
)
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
need_pytorch
exec "$venv/bin/python" "$(dirname "$0")/train.py" "$@"
