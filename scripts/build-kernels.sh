#!/usr/bin/env bash
# Compile src/gpu/kernels.cu to the PTX that is embedded in the binary. Needs clang, and no CUDA toolkit.
# PTX ISA 7.0 for Xavier (sm_72) is accepted by CUDA 11.4, and the driver compiles it for every later GPU.
set -euo pipefail
cd "$(dirname "$0")/../src/gpu"

# Without fused multiply-add the kernels round as the CPU code does.
ptx=$("${CLANG:-clang}" -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_72 \
  -Xclang -target-feature -Xclang +ptx70 -O3 -ffp-contract=off -Wall -Wextra -Werror -Wno-unknown-cuda-version \
  -S -o - kernels.cu)
{
  echo "// Made by scripts/build-kernels.sh from kernels.cu $(sha256sum <kernels.cu | cut -d' ' -f1)"
  echo "$ptx"
} >kernels.ptx
