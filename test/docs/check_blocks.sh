#!/usr/bin/env bash
# check_blocks.sh SOURCE...: every C++ block of the manual is in one of these, an example or test/interop.
# The tutorial's blocks are left to follow_tutorial.sh.
set -euo pipefail
shopt -s extglob globstar nullglob

sources=()
for file; do sources+=("$(realpath -- "$file")"); done
cd "$(dirname "$0")/../.."
awk -f test/docs/check_blocks.awk "${sources[@]}" {examples,test/interop}/**/*.{cpp,hpp,cu,cuh} ./*.md docs/!(tutorial).md
