#!/usr/bin/env bash
# check_blocks.sh SOURCE...: every C++ block of the manual is in one of these, an example, the tutorial or test/interop.
set -euo pipefail
shopt -s globstar nullglob

sources=()
for file; do sources+=("$(realpath -- "$file")"); done
cd "$(dirname "$0")/../.."
awk -f test/docs/check_blocks.awk "${sources[@]}" {examples,test/docs/tutorial,test/interop}/**/*.{cpp,hpp,cu,cuh} ./*.md docs/*.md
