#!/usr/bin/env bash
# Compiles with a toolkit that is laid out as Python wheels lay it out. Usage: wheels.sh SLUICE INCLUDE_DIR
set -euo pipefail
sluice=$(realpath "$1")
toolkit_headers=$2
[[ -d $toolkit_headers ]] || exit 77
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset LD_LIBRARY_PATH CUDA_HOME CUDA_PATH

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

nvrtc=$(realpath "$(ldd "$sluice" | sed -n 's/.*libnvrtc.* => \(.*\) (0x.*/\1/p')")
cccl=$toolkit_headers/cccl
[[ -d $cccl ]] || cccl=$toolkit_headers
printf '%s\n' '#include <cuda_fp16.h>' '#include <cuda/std/type_traits>' '#include <cstdint>' \
  '__global__ void fill(__half* out, std::int32_t value) { *out = __int2half_rn(value); }' >k.cu

# nvrtc_wheel FOLDER
nvrtc_wheel() {
  mkdir -p "$1/lib"
  cp "$nvrtc" "$1/lib/libnvrtc.so"
  cp "$(dirname "$nvrtc")"/libnvrtc-builtins.so.* "$1/lib/"
}

# runtime_wheel FOLDER has the runtime's headers, and no CCCL.
runtime_wheel() {
  mkdir -p "$1/include"
  ln -s "$toolkit_headers"/{cuda_runtime_api.h,cuda_fp16.h,cuda_fp16.hpp,vector_types.h,vector_functions.h} "$1/include/"
}

# check NVRTC_WHEEL HEADERS CCCL loads that NVRTC first, as PyTorch would, and expects it to use those folders.
check() {
  local run=(env "LD_PRELOAD=$scratch/$1/lib/libnvrtc.so" ASAN_OPTIONS=verify_asan_link_order=0)
  "${run[@]}" LD_DEBUG=files "$sluice" compile k.cu --arch sm_90 --no-cache 2>log ||
    fail "it does not compile with $1: $(grep -v '^ *[0-9]*:' log)"
  # On a machine with a toolkit, the loader's cache would hide that NVRTC cannot find the wheel's.
  grep -qF "calling init: $scratch/$1/lib/libnvrtc-builtins" log || fail "the built-ins of $1 were not used"
  "${run[@]}" "$sluice" info >report
  grep -qxF "Toolkit headers: $(realpath "$2")" report || fail "it does not use $2: $(cat report)"
  grep -qxF "CCCL headers: $(realpath "$3")" report || fail "it does not use $3: $(cat report)"
}

# CUDA 13's wheels share a folder. With none for CCCL, another toolkit's must serve.
nvrtc_wheel nvidia/cu13
runtime_wheel nvidia/cu13
CUDA_HOME=$(dirname "$toolkit_headers") check nvidia/cu13 nvidia/cu13/include "$cccl"

# CUDA 12's have a folder each.
mv nvidia/cu13 nvidia/cuda_nvrtc
mkdir -p nvidia/cuda_runtime nvidia/cuda_cccl/include
mv nvidia/cuda_nvrtc/include nvidia/cuda_runtime/
ln -s "$cccl"/{cuda,nv} nvidia/cuda_cccl/include/
check nvidia/cuda_nvrtc nvidia/cuda_runtime/include nvidia/cuda_cccl/include
