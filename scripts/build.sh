# shellcheck shell=bash
# Configures, compiles and runs for ./dev. `build` is the folder last configured.

has_gpu() { "${root:?}/scripts/has-gpu"; }

# exclusively COMMAND... keeps two runs of ./dev from installing or building at once.
exclusively() {
  mkdir -p "$root/build-dev"
  {
    flock 9
    "$@"
  } 9>"$root/build-dev/lock"
}

# configure NAME OPTION... sets up a folder of that name, unless it already has these options.
configure() {
  build=$root/build-dev/$1${cuda_version:+-cuda$cuda_version}${sanitizer:+-$sanitizer}
  shift
  exclusively need_build_tools
  stop_if_missing
  local options=(-Doptimization=2 -Ddebug=false -Dwerror=false -Dfft=enabled -Djit=enabled -Dsimulator=enabled) extra
  if [[ -n ${sanitizer-} ]]; then
    options+=(-Doptimization=1 -Ddebug=true -Db_lundef=false -Db_sanitize="${sanitizer/address/address,undefined}")
  fi
  if compgen -G "${deps:?}/libs/lib/*.so" >/dev/null; then
    export LDFLAGS="${LDFLAGS-} -Wl,-rpath,'$deps/libs/lib'"
  fi
  read -ra extra <<<"${SLUICE_MESON_OPTIONS-}"
  exclusively set_up "${options[@]}" "$@" "${extra[@]}"
}

set_up() {
  # Meson remembers where the checkout and the tools were, so a change of those needs a fresh folder.
  local toolchain options again=()
  toolchain="$root $(command -v meson nvcc) ${CXX-} ${LDFLAGS-}"
  [[ $(cat "$build/dev-toolchain" 2>/dev/null) == "$toolchain" ]] || rm -rf "$build"
  options="$*$(optional_parts)"
  [[ $(cat "$build/dev-options" 2>/dev/null) != "$options" ]] || return 0
  [[ ! -d $build ]] || again=(--reconfigure)
  say "configuring $build"
  quietly meson setup "${again[@]}" "$@" "$build" "$root" || die "Meson could not configure the build"
  echo "$toolchain" >"$build/dev-toolchain"
  echo "$options" >"$build/dev-options"
}

# Compiles only the device code that this machine can run: PTX, and a cubin for each of its GPUs.
configure_for_this_machine() {
  local archs=75-virtual test_on=simulator capability
  if has_gpu; then
    test_on=gpu
    exclusively need_cuda
    stop_if_missing
    for capability in $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | sort -u | tr -d .); do
      if nvcc --list-gpu-code | grep -x "sm_$capability" >/dev/null; then archs+=,$capability-real; fi
    done
  fi
  exclusively need_catch2
  configure host -Dcuda-archs="$archs" -Dtest-on="$test_on" -Dtests=auto "$@"
}

# compile TARGET...
compile() {
  [[ $(ninja -C "$build" -n "$@" 2>&1) != *'no work to do'* ]] || return 0
  say "building in $build"
  if [[ -t 2 ]]; then
    exclusively ninja -C "$build" -j "$(nproc)" "$@" >&2
  else
    exclusively ninja -C "$build" -j "$(nproc)" --quiet "$@" >&2
  fi
}

announce_simulator() {
  has_gpu || say "no GPU found, so this runs under sluice-sim; its times say nothing about a GPU's"
}

# run_on_device PROGRAM ARGS...
run_on_device() {
  has_gpu && exec "$@"
  announce_simulator
  exec "$build/subprojects/sluice-sim/sluice-sim" -- "$@"
}
