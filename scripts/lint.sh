# shellcheck shell=bash
# ./dev lint

project_files() {
  git -C "${root:?}" ls-files --cached --others --exclude-standard || die "outside a git checkout, name the files"
}

# changed_since COMMIT prints the files that clang-tidy has to see again. It fails if that is all of them.
changed_since() {
  git diff --quiet "$1" -- .clang-tidy 2>/dev/null || return
  git diff --name-only "$1" -- && git ls-files --others --exclude-standard
}

# Meson's compile database lists only the units of a unity build. This prints one that lists their sources too.
database_with_sources() (
  cd "${build:?}" || return
  jq -r '.[].file | select(test("-unity[0-9]+[.]cpp$"))' compile_commands.json |
    xargs -r -d '\n' grep -H '^#include' |
    jq -Rn --slurpfile known compile_commands.json '
      [inputs | capture("(?<unit>.*):#include *<(?<source>.*)>") as $found | $known[0][] | select(.file == $found.unit)
        | .file = $found.source | .command |= rtrimstr($found.unit) + ($found.source | @sh)] + $known[0]
      | unique_by(.file)'
)

# tidy FILE. The compile database has no entry for headers, device code or consumers, so clang-tidy borrows a
# neighbour's command for them, and the extra arguments supply what that may lack.
tidy() {
  local extra=(-std=c++20 -Wno-unknown-warning-option -Wno-pragma-once-outside-header -Wno-c2y-extensions)
  extra+=("-I$root/include" "-I$root/lib" "-I$root/test")
  local output status=0
  case $1 in
    *sluice-sim/src/*) extra+=("-I$root/subprojects/sluice-sim/"{src,src/ptx,include}) ;;
    *.cu | *.cuh)
      extra+=(-Wno-ignored-attributes) # Clang does not know __managed__.
      extra+=(-xcuda --cuda-host-only -nocudalib "--cuda-path=${cuda_root:?}" -Wno-unknown-cuda-version)
      extra+=("-I$root/kernels/include" -isystem"$cuda_root"/{,targets/"$(uname -m)"-linux/}include/cccl)
      ;;
  esac
  output=$(clang-tidy -p "${build:?}/lint" --quiet "${extra[@]/#/--extra-arg=}" --extra-arg=-H "$1" 2>&1) || status=1
  # -H lists the included headers, each after some dots. clang-tidy has checked those too.
  sed -n 's/^\.\+ //p' <<<"$output" | (cd "$build" && xargs -r -d '\n' realpath -m --relative-base "$root") |
    sed '/^\//d' >>"${checked_headers:-/dev/null}"
  ((status == 0)) || grep -vE '^\.+ | generated( when compiling for host)?\.$' <<<"$output"
  return $status
}

# tidy_all FILE...
tidy_all() {
  (($#)) || return 0
  export root build cuda_root checked_headers
  export -f tidy
  # shellcheck disable=SC2016 # The inner shell expands it.
  printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy "$1"' tidy
}

dev_lint() {
  local file files=() formatted=() sources=() headers=() scripts=() python=() since='' changed status=0
  if [[ ${1-} == --since ]]; then
    [[ $# == 2 && $2 == [!-]* ]] || die "--since takes one commit, and no files"
    since=$2
    shift 2
  fi
  for file; do
    [[ -f $file ]] || die "$file is not a file"
    files+=("$(realpath --relative-base "$root" -- "$file")")
  done
  cd "$root" || return
  if (($# == 0)); then
    file=$(project_files)
    mapfile -t files <<<"$file"
  fi
  if [[ -n $since ]] && ! changed=$(changed_since "$since"); then
    say "$since is not in this history, or had other checks, so clang-tidy gets every file"
    since=''
  fi
  for file in "${files[@]}"; do
    [[ -f $file ]] || continue
    case $file in
      *.cpp | *.cu | *.hpp | *.cuh | *.h)
        formatted+=("$file")
        [[ -z $since ]] || grep -qxF -- "$file" <<<"$changed" || continue
        if [[ $file == *.cpp || $file == *.cu ]]; then sources+=("$file"); else headers+=("$file"); fi
        ;;
      *.py) python+=("$file") ;;
      *.sh) scripts+=("$file") ;;
      *) ! head -n 1 "$file" | grep -qaE '^#!.*[/ ](ba)?sh$' || scripts+=("$file") ;;
    esac
  done

  exclusively need_lint_tools
  stop_if_missing
  ((${#scripts[@]} == 0)) || shellcheck --external-sources --source-path=SCRIPTDIR "${scripts[@]}" || status=1
  ((${#python[@]} == 0)) || { ruff check --no-cache "${python[@]}" && ruff format --no-cache --check "${python[@]}"; } || status=1
  ((${#formatted[@]} == 0)) || clang-format --dry-run --Werror "${formatted[@]}" || status=1
  if ((${#sources[@]} + ${#headers[@]})); then
    (($#)) || { exclusively need_bench_tools && exclusively want_test_tools; }
    configure_for_this_machine -Dtests=enabled
    compile build.ninja
    mkdir -p "$build/lint"
    database_with_sources >"$build/lint/compile_commands.json"
    cuda_root=$(dirname "$(dirname "$(command -v nvcc)")")
    checked_headers=$(mktemp)
    trap 'rm -f "$checked_headers"' EXIT
    tidy_all "${sources[@]}" || status=1
    # A header needs a run of its own only if none of those sources includes it.
    mapfile -t files < <(printf '%s\n' "${headers[@]}" | grep -vxF -e '' -f "$checked_headers")
    tidy_all "${files[@]}" || status=1
  fi
  ((status == 0)) || die "lint found problems; clang-format -i FILE mends the formatting"
  say "lint is clean: ${#formatted[@]} sources, $((${#sources[@]} + ${#headers[@]})) of them through clang-tidy," \
    "and ${#scripts[@]} scripts"
}
