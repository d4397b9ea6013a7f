#!/usr/bin/env bash
# headers.sh alone|together: under g++, clang++ and nvcc, and with no warning, each installed header compiles
# alone and without fmt; or all of them compile together beside the user's own fmt.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
install_and_move

read -ra sluice_flags <<<"$(pkg-config --cflags sluice)"
# The adaptors need their libraries, and are compiled by test/interop and the examples.
adaptors='^sluice/(cublas|dlpack|mdspan|thrust)\.hpp$'
mapfile -t headers < <(cd "$prefix/include" && find sluice -name '*.hpp' -o -name '*.cuh' | grep -vE "$adaptors" | sort)
((${#headers[@]})) || fail "no header was installed"

# A .cuh header holds device code, and is for nvcc alone.
include() {
  printf '#include <%s>\n' "$@" | sed 's/.*\.cuh>$/#ifdef __CUDACC__\n&\n#endif/'
}

command -v clang++ >/dev/null || echo "clang++ is not installed, so only g++ and nvcc are tried" >&2

# compile FLAGS... tries unit.cpp with each compiler. clang++ is optional.
compile() {
  local host=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wold-style-cast -Werror -fsyntax-only) status=0
  set -- "${sluice_flags[@]}" "$@" unit.cpp
  g++ "${host[@]}" -MD -MF unit.d "$@" || status=1
  if command -v clang++ >/dev/null; then clang++ "${host[@]}" "$@" || status=1; fi
  nvcc -x cu -arch=compute_75 -Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Werror -c "$@" || status=1
  return $status
}

if [[ $1 == alone ]]; then
  for header in "${headers[@]}"; do
    include "$header" >unit.cpp
    compile || fail "$header does not compile alone"
    ! grep -E '/fmt/[a-z-]+\.h' unit.d || fail "$header includes fmt"
  done
else
  ! grep -r '#include [<"]fmt/' "$prefix/include" || fail "a public header includes fmt"
  pkg-config --exists fmt || exit 77
  read -ra fmt_flags <<<"$(pkg-config --cflags fmt | sed 's/-I/-isystem /g')"
  # nvcc cannot compile fmt 9 as C++20, with or without Sluice.
  cat >unit.cpp <<END
#if !defined(__CUDACC__) || $(pkg-config --modversion fmt | cut -d. -f1) > 9
#include <fmt/format.h>
std::string greeting() { return fmt::format("{}", 1); }
#endif
END
  include "${headers[@]}" >>unit.cpp
  compile "${fmt_flags[@]}" || fail "the headers do not compile together beside fmt"
  ! grep -E '/(cuda/std|thrust|cub|dlpack)/|/cublas' unit.d || fail "a header that is no adaptor needs the above"
fi
