#!/usr/bin/env bash
# A CMake project finds the moved prefix, for C++ and for CUDA sources, and is told what it cannot have.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
command -v cmake >/dev/null || exit 77
install_and_move

cmake -S "$SOURCE/test/consumer/project" -B build -G Ninja -DCMAKE_CUDA_ARCHITECTURES=75-virtual
cmake --build build --parallel 1
check_consumer build/with-cxx
check_consumer build/with-cuda

# configures LINE... makes a project in which a program uses Sluice, and a library of its own uses CUDA.
configures() {
  rm -rf mixed && mkdir -p mixed/app
  printf '%s\n' '#include <cuda_runtime_api.h>' 'int last_error() { return cudaGetLastError(); }' >mixed/app/kernels.cpp
  printf '%s\n' 'int last_error();' 'int main() { return last_error(); }' >mixed/app/main.cpp
  printf '%s\n' 'cmake_minimum_required(VERSION 3.18)' 'project(mixed CXX)' 'add_subdirectory(app)' >mixed/CMakeLists.txt
  printf '%s\n' 'find_package(sluice REQUIRED)' 'find_package(CUDAToolkit REQUIRED)' 'add_library(kernels kernels.cpp)' \
    'add_executable(app main.cpp)' "$@" >mixed/app/CMakeLists.txt
  cmake -S mixed -B mixed/build -G Ninja &>log
}
for runtime in CUDA::cudart_static -lcudart_static; do
  ! configures "target_link_libraries(kernels PRIVATE $runtime)" 'target_link_libraries(app kernels sluice::sluice)' ||
    fail "$runtime was accepted"
  grep -q 'app links both Sluice and the static CUDA runtime' log || fail "$(cat log)"
done
configures 'target_link_libraries(kernels PRIVATE CUDA::cudart_static)' 'target_link_libraries(app kernels)' ||
  fail "a program that does not use Sluice was refused"
# What cannot be seen when the project is configured must still end up with the shared runtime.
configures 'target_link_libraries(kernels PRIVATE $<1:CUDA::cudart_static>)' 'target_link_libraries(app kernels sluice::sluice)' \
  'target_link_options(app PRIVATE LINKER:--as-needed)'
cmake --build mixed/build
nm mixed/build/app/app | grep ' U cudaGetLastError' >/dev/null || fail "the program has a CUDA runtime of its own"

# finds ARGUMENTS succeeds if find_package(sluice ARGUMENTS REQUIRED) does.
finds() {
  rm -rf probe && mkdir probe
  printf '%s\n' 'cmake_minimum_required(VERSION 3.18)' 'project(probe CXX)' "find_package(sluice $1 REQUIRED)" \
    >probe/CMakeLists.txt
  cmake -S probe -B probe/build -G Ninja &>/dev/null
}
finds "$SOVERSION" || fail "version $SOVERSION was refused"
finds 0.1 || fail "a project written for release 0.1 was refused"
! finds 0.0 || fail "a version from before the first release was accepted"
! finds 0.99 || fail "a later version was accepted"
! finds "0.1...<$SOVERSION" || fail "a range that ends before this version was accepted"
! finds 'COMPONENTS blas' || fail "an unknown component was accepted"
