#!/usr/bin/env bash
# The tarball that `meson dist` makes builds and runs the demo, away from any git repository.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
snapshot_source

meson setup build sluice -Dtests=disabled
meson dist -C build --no-tests --formats gztar
mkdir unpacked
tar -C unpacked --strip-components=1 -xf build/meson-dist/sluice-*.tar.gz
rm -rf sluice build

# Lend it what has been downloaded already.
[[ ! -d $SOURCE/.deps ]] || ln -s "$SOURCE/.deps" unpacked/.deps
SLUICE_MESON_OPTIONS="${SLUICE_MESON_OPTIONS-} -Dtests=disabled" unpacked/dev demo >output
[[ -s output ]] || fail "the demo printed nothing"
cat output
