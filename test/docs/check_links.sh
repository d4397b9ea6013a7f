#!/usr/bin/env bash
# Every relative link in the manual leads to a file, and to a heading there if it names one.
set -euo pipefail
cd "$(dirname "$0")/../.."

without_code() { awk '/^```/ { inside = !inside; next } !inside' "$1"; }
anchors() { without_code "$1" | sed -nE '/^#+ /{s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p}'; }

status=0
for page in ./*.md docs/*.md; do
  while IFS='#' read -r file anchor; do
    target=$(dirname "$page")/${file:-$(basename "$page")}
    if [[ ! -e $target ]] || { [[ -n $anchor ]] && ! grep -qxF -- "$anchor" <(anchors "$target"); }; then
      echo "$page: nothing is at $file${anchor:+#$anchor}"
      status=1
    fi
  done < <(without_code "$page" | grep -oP '\]\(\K(?!https?:)[^)]+')
done
exit $status
