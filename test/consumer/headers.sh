#!/usr/bin/env bash
# headers.sh COMPILER: each installed header compiles alone, with no warning and without fmt, and all of
# them compile beside the user's own fmt.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

command -v "$1" >/dev/null || exit 77
fmt_flags=$(pkg-config --cflags fmt 2>/dev/null) || fmt_flags=missing
install_and_move

read -ra flags <<<"$(pkg-config --cflags sluice)"
if [[ $1 == nvcc ]]; then
  flags+=(-x cu -arch=compute_75 -Werror=all-warnings "-Xcompiler=-Wall,-Wextra,-Werror" -c -o unit.o)
else
  flags+=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wold-style-cast -Werror -fsyntax-only)
fi

mapfile -t headers < <(cd "$prefix/include" && find sluice -name '*.hpp' | sort)
((${#headers[@]})) || fail "no header was installed"
for header in "${headers[@]}"; do
  echo "#include <$header>" >unit.cpp
  "$1" "${flags[@]}" -MD -MF unit.d unit.cpp || fail "$header does not compile alone with $1"
  ! grep -E '/fmt/[a-z-]+\.h' unit.d || fail "$header includes fmt"
done

[[ $fmt_flags != missing ]] || exit 0
read -ra fmt_flags <<<"$fmt_flags"
{
  printf '#include <%s>\n' fmt/core.h "${headers[@]}" fmt/format.h
  # nvcc cannot compile fmt 9's compile-time format checks, with or without Sluice.
  echo 'std::string greeting() { return fmt::format(fmt::runtime("{}"), 1); }'
} >unit.cpp
"$1" "${flags[@]}" "${fmt_flags[@]}" unit.cpp || fail "the headers do not compile beside fmt with $1"
