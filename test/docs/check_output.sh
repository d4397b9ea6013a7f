#!/usr/bin/env bash
# check_output.sh PAGE COMMAND...: the command prints what the page's first `text` block says.
set -euo pipefail

printed=$("${@:2}")
diff <(awk '/^```text$/ { inside = 1; next } inside && /^```$/ { exit } inside' "$1") - <<<"$printed"
