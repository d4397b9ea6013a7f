#!/usr/bin/env bash
# The installed libraries export only the public API under a major.minor soname, link no more than they
# need, and lead back to neither the checkout nor the build folder.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
install_and_move

needed() { readelf --dynamic "$1" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p'; }

# The few private classes that the core exports are for Sluice's other libraries.
{
  grep -rhoE '\w+' "$prefix/include/sluice"
  grep -rhoP --include='*.hpp' 'class SLUICE_API \K\w+' "$SOURCE/lib"
} | sort -u >public_words
for part in ${PARTS:?}; do
  library=$libdir/lib$part.so
  readelf --dynamic "$library" | grep -F "soname: [lib$part.so.${SOVERSION:?}]" || fail "$part has the wrong soname"
  ! needed "$library" | grep '^libcuda\.so' || fail "$part cannot load without a driver"

  nm --dynamic --defined-only --demangle --just-symbols "$library" | sed -E 's/^[a-zA-Z -]+ (for|to) //' >symbols
  [[ -s symbols ]] || fail "$part exports nothing"
  ! grep -vE '^([^(]* )?sluice::' symbols || fail "$part exports the symbols above, from outside its namespace"
  private=$(sed -E 's/\[abi:[^]]*\]//g; s/[(<].*//' symbols | grep -oE '\w+' | sort -u | comm -23 - public_words)
  [[ -z $private ]] || fail "$part exports names that no public header has:" "$private"
done
! needed "$libdir/libsluice.so" | grep -E 'cufft|nvrtc|nettle' || fail "the core links a part's dependency"

# The toolkit and other dependencies may well be in the checkout's .deps.
while read -r file; do
  if readelf --dynamic "$file" >paths 2>/dev/null && [[ $file != *.a ]]; then
    ! ldd "$file" | grep 'not found' || fail "$file does not load after the move"
  elif grep -qI . "$file"; then
    cp "$file" paths
  fi
  ! sed "s|$SOURCE/\.deps||g" paths | grep -F -e "$SOURCE/" -e "$BUILD" || fail "$file names the checkout"
done < <(find "$prefix" -type f)
