#!/usr/bin/env bash
# mistakes.sh SOURCE COMPILER FLAG...: each mistake in the source gives one short error, which says what to write.
set -euo pipefail
source=$1
shift

tried=0
while read -r _ mistake _ advice; do
  output=$(LC_ALL=C "$@" -std=c++20 -fsyntax-only "-D$mistake" "$source" 2>&1) && output='it compiled'
  errors=$(grep 'error:' <<<"$output") || true
  if [[ $errors != *"$advice"* || $errors == *$'\n'* ]] || (($(wc -l <<<"$output") > 14)); then
    printf '%s should give one short error that says "%s", but gave:\n%s\n' "$mistake" "$advice" "$output" >&2
    exit 1
  fi
  tried=$((tried + 1))
done < <(grep '^#ifdef' "$source")
((tried > 0))
