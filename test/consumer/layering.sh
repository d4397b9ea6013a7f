#!/usr/bin/env bash
# A layer includes only itself and the layers below it; observe, pipeline, fft and jit do not know each other.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

declare -A height=([core]=0 [async]=1 [device]=2 [memory]=3 [runtime]=4 [observe]=5 [pipeline]=5 [fft]=5 [jit]=5)

# violations FOLDER prints each include, in the layers under that folder, that breaks the rule.
violations() {
  local file layer included target
  while IFS=: read -r file included; do
    layer=${file%%/*}
    target=${included#*[<\"]}
    [[ $included == *\"* || $target == sluice/* ]] || continue
    target=${target#sluice/}
    target=${target##*../}
    [[ $target == */* || $included != *\"* ]] || continue
    target=${target%%/*}
    if [[ ! -v height[$layer] ]]; then
      echo "$file is in no layer"
    elif [[ $target != "$layer" && $target != detail ]] && ((${height[$target]:-9} >= height[$layer])); then
      echo "$file: $included"
    fi
  done < <(cd "$1" && grep -roE --include='*.[ch]pp' --include='*.cu*' '^\s*#\s*include\s*[<"][^>"]+' -- */)
}

# The check itself must see an include that goes up, sideways, or through an umbrella header.
mkdir -p sample/{core,fft}
printf '#include %s\n' '<sluice/device/a.hpp>' '"../async/a.hpp"' '<sluice/sluice.hpp>' '<vector>' >sample/core/a.cpp
printf '#include %s\n' '"jit/a.hpp"' '<sluice/runtime/a.hpp>' '"fft/a.hpp"' '"a.hpp"' >sample/fft/a.cpp
[[ $(violations sample | wc -l) == 4 ]] || fail "the check is broken: $(violations sample)"

found=$(violations "$SOURCE/include/sluice" && violations "$SOURCE/lib")
[[ -z $found ]] || fail "these includes break the layering:"$'\n'"$found"
