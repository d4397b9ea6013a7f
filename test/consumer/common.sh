# shellcheck shell=bash
# Shared by the tests in this folder. meson.build gives them their environment.
set -euo pipefail

# The tests must find everything through the package files alone.
unset LD_LIBRARY_PATH LIBRARY_PATH CPATH
PATH=$(dirname "${NVCC:?}"):$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export SLUICE_CACHE_DIR=$scratch/cache

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Installs the build, moves it to $prefix, and points pkg-config and CMake there.
install_and_move() {
  meson install -C "${BUILD:?}" --no-rebuild --quiet --destdir "$scratch/staged"
  prefix=$scratch/moved
  mv "$scratch/staged${PREFIX:?}" "$prefix"
  libdir=$prefix/${LIBDIR:?}
  export PKG_CONFIG_PATH=$libdir/pkgconfig:${PKG_CONFIG_PATH-} CMAKE_PREFIX_PATH=$prefix
  # Meson may choose lib64, where Debian's CMake does not look.
  [[ $LIBDIR != lib64 ]] || CMAKE_PREFIX_PATH+=:$libdir/cmake
  PATH=$prefix/bin:$PATH
}

# Makes $scratch/sluice a git repository of the source as it is now, uncommitted changes included.
snapshot_source() {
  git -C "${SOURCE:?}" rev-parse 2>/dev/null || exit 77
  mkdir sluice
  git -C "$SOURCE" ls-files -z --cached --others --exclude-standard |
    tar -C "$SOURCE" --null --ignore-failed-read -T - -c | tar -C sluice -x
  git -C sluice init --quiet
  git -C sluice add --all
  git -C sluice -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit --quiet -m Snapshot
}

# on_device PROGRAM ARGS...
on_device() {
  if [[ ${TEST_ON:?} == gpu ]]; then "$@"; else sluice-sim -- "$@"; fi
}

# check_consumer PROGRAM runs a build of project/consumer.cpp.
check_consumer() {
  readelf --dynamic "$1" | grep 'NEEDED.*libcudart' >/dev/null || fail "$1 does not use the shared CUDA runtime"
  on_device "$1" || fail "$1 exited with $?"
}
