#!/usr/bin/env bash
# Follows docs/tutorial.md as a reader does, in an empty folder and against an installed Sluice.
#
# A block that comes after the words "Save this as `NAME`" is written to that file. Any other `sh` block is run, and a
# `text` block must be what the last command printed. The first section installs Sluice, which is done here instead.
# shellcheck source=../consumer/common.sh
source "$(dirname "$0")/../consumer/common.sh"
install_and_move
mkdir steps && cd steps

fence='```' save_as=$'Save this as `([^`]+)`'
kind='' block='' file='' printed=''

follow_block() {
  if [[ -n $file ]]; then
    printf %s "$block" >"$file"
  elif [[ $kind == sh ]]; then
    printed=$(sh -ec "$block" </dev/null) || fail "these commands failed: $block"
  elif [[ $kind == text ]]; then
    diff <(printf %s "$block") - <<<"$printed" || fail "the tutorial shows other output than its commands print"
  else
    fail "the tutorial does not say where to save this block: $block"
  fi
}

while IFS= read -r line; do
  if [[ $line == "$fence" ]]; then
    follow_block
    kind='' block='' file=''
  elif [[ -n $kind ]]; then
    block+=$line$'\n'
  elif [[ $line == "$fence"* ]]; then
    kind=${line#"$fence"}
  elif [[ $line =~ $save_as ]]; then
    file=${BASH_REMATCH[1]}
  fi
done < <(sed -n '/^## 2\./,$p' "$SOURCE/docs/tutorial.md")

[[ $printed == *"frames replayed" ]] || fail "the tutorial does not end with a replayed pipeline"
