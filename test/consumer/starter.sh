#!/usr/bin/env bash
# A copy of the starter project builds against the moved prefix and passes its own test.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
install_and_move

cp -r "$SOURCE/examples/starter" starter
meson setup --werror starter/build starter
meson compile -C starter/build -j 1
meson test -C starter/build --print-errorlogs
grep -q '^Ok: *[1-9]' starter/build/meson-logs/testlog.txt || fail "the starter ran no test"
[[ $(on_device starter/build/starter | xargs) == "10 20 30" ]] || fail "the starter printed the wrong values"
