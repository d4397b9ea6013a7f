#!/usr/bin/env bash
# A program builds from pkg-config's flags alone, with g++, with nvcc and against the static libraries.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
install_and_move
program=$SOURCE/test/consumer/project/consumer.cpp

# No other package's file is in sight, CUDA's least of all.
flags() { read -ra flags <<<"$(PKG_CONFIG_PATH='' PKG_CONFIG_LIBDIR=$libdir/pkgconfig pkg-config "$@" sluice-fft sluice-jit)"; }

flags --cflags
g++ -c "$program" -o consumer.o "${flags[@]}"
flags --libs
g++ consumer.o -o with-g++ "${flags[@]}"
check_consumer ./with-g++
ldd with-g++ | grep -F "libsluice.so.$SOVERSION => $prefix/" || fail "the moved library is not the one loaded"

# With the real CUDA runtime and no device, it still starts and compiles a kernel into the cache.
CUDA_VISIBLE_DEVICES='' SLUICE_CACHE_DIR=$scratch/offline ./with-g++ --no-device
[[ -n $(find offline -type f) ]] || fail "nothing was cached without a device"

flags --cflags --libs
nvcc -x cu -arch=compute_75 "$program" -o with-nvcc "${flags[@]}"
check_consumer ./with-nvcc

flags --static --libs
g++ consumer.o -o static -l:libsluice-fft.a -l:libsluice-jit.a -l:libsluice.a -Wl,--as-needed "${flags[@]}"
! readelf --dynamic static | grep 'NEEDED.*libsluice' || fail "the static build loads a shared Sluice"
check_consumer ./static

! pkg-config --libs sluice | grep -E 'cufft|nvrtc' || fail "a user of the core links more than the core"
