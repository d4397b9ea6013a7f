#!/usr/bin/env bash
# A Meson project fetches Sluice from a git URL and builds it, without Sluice's tests and examples.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
snapshot_source

cp -r "$SOURCE/test/consumer/project" project
mkdir project/subprojects
cat >project/subprojects/sluice.wrap <<END
[wrap-git]
url = file://$scratch/sluice
revision = head

[provide]
dependency_names = sluice, sluice-fft, sluice-jit
program_names = sluice-sim
END
meson setup build project --force-fallback-for=sluice --buildtype=plain
meson compile -C build -j "$(nproc)"
[[ $(meson test -C build --no-rebuild --list | wc -l) == 1 ]] || fail "the subproject brought its tests along"

meson test -C build --no-rebuild --print-errorlogs
PATH=$(dirname "$(find build -type f -name sluice-sim)"):$PATH
check_consumer build/with-cpp
check_consumer build/with-cuda
