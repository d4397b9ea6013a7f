#!/usr/bin/env bash
# Every test that docs/guarantees.md names exists.
set -euo pipefail
shopt -s globstar
cd "$(dirname "$0")/../.."

# A long name is split over several string literals.
sources=$(cat test/**/*.cpp | tr -d '\n' | sed 's/" \+"//g')
names=$(grep -o '"[^"]*"' docs/guarantees.md)
status=0
while read -r name; do
  [[ $sources == *"${name#\"}"* ]] || { echo "docs/guarantees.md: no test is named $name" && status=1; }
done <<<"$names"
exit "$status"
