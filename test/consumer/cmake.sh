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
