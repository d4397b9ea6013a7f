# shellcheck shell=bash
# ./dev lint

project_files() {
  git -C "${root:?}" ls-files --cached --others --exclude-standard || die "outside a git checkout, name the files"
}

# tidy FILE. Meson's compile database has no entry for headers, device code, unity builds or consumers, so
# clang-tidy borrows a neighbour's command for them, and the extra arguments supply what that may lack.
tidy() {
  local extra=(-std=c++20 -Wno-unknown-warning-option -Wno-pragma-once-outside-header -Wno-c2y-extensions)
  extra+=("-I$root/include" "-I$root/lib" "-I$root/test")
  local output
  case $1 in
    *sluice-sim/src/*) extra+=("-I$root/subprojects/sluice-sim/"{src,src/ptx,include}) ;;
    */lib/jit/*) extra+=('-DSLUICE_CUDA_INCLUDE_DIR=""') ;;
    *.cu | *.cuh)
      extra+=(-Wno-ignored-attributes) # Clang does not know __managed__.
      extra+=(-xcuda --cuda-host-only -nocudalib "--cuda-path=${cuda_root:?}" -Wno-unknown-cuda-version)
      extra+=("-I$root/kernels/include" -isystem"$cuda_root"/{,targets/"$(uname -m)"-linux/}include/cccl)
      ;;
  esac
  output=$(clang-tidy -p "${build:?}" --quiet "${extra[@]/#/--extra-arg=}" "$1" 2>&1) && return
  grep -v ' generated\( when compiling for host\)\?\.$' <<<"$output"
  return 1
}

dev_lint() {
  local file files=() formatted=() tidied=() scripts=() python=() status=0
  for file; do
    [[ -f $file ]] || die "$file is not a file"
    files+=("$(realpath -- "$file")")
  done
  cd "$root" || return
  if (($# == 0)); then
    file=$(project_files)
    mapfile -t files <<<"$file"
  fi
  for file in "${files[@]}"; do
    [[ -f $file ]] || continue
    case $file in
      *.cpp | *.cu) formatted+=("$file") tidied+=("$file") ;;
      # In a full run, each header is checked through the files that include it.
      *.hpp | *.cuh | *.h) formatted+=("$file") && (($# == 0)) || tidied+=("$file") ;;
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
  if ((${#tidied[@]})); then
    (($#)) || exclusively want_optional_parts
    configure_for_this_machine -Dtests=enabled
    compile build.ninja
    cuda_root=$(dirname "$(dirname "$(command -v nvcc)")")
    export root build cuda_root
    export -f tidy
    # shellcheck disable=SC2016 # The inner shell expands it.
    printf '%s\0' "${tidied[@]}" | xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy "$1"' tidy || status=1
  fi
  ((status == 0)) || die "lint found problems; clang-format -i FILE mends the formatting"
  say "lint is clean: ${#formatted[@]} sources, ${#scripts[@]} scripts"
}
