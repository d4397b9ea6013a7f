# shellcheck shell=bash
# Finds or installs what ./dev needs: first the system's own, then Debian's package, then conda-forge's.

deps=${root:?}/.deps
missing_debian=() missing_other=()
export PATH=$deps/bin:$PATH
export PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$deps/libs/lib/pkgconfig:$deps/libs/share/pkgconfig

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# version_of PROGRAM prints the first dotted number in its --version.
version_of() { "$1" --version 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)+' | sed -n 1p; }

# at_least PROGRAM VERSION
at_least() { printf '%s\n' "$2" "$(version_of "$1")" | sort --version-sort --check=quiet; }

# quietly COMMAND... shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  echo "$output" >&2
  return 1
}

# Installs a Debian package, if that can be done without asking for a password.
from_apt() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
  [[ -n $1 ]] && have apt-get || return
  if ((EUID != 0)); then
    sudo -n true 2>/dev/null || return
    apt=(sudo -n "${apt[@]}")
  fi
  say "installing $1 with apt-get"
  if [[ -z ${apt_updated-} ]]; then
    quietly "${apt[@]}" update || true # One unreachable source need not matter.
    apt_updated=1
  fi
  quietly "${apt[@]}" install -y --no-install-recommends "$1"
}

# conda_install PREFIX ARGS...
conda_install() {
  local prefix=$1 client verb=create
  shift
  client=$(command -v micromamba || command -v mamba || command -v conda) || return
  [[ ! -d $prefix/conda-meta ]] || verb=install
  say "installing from conda-forge into $prefix: $*"
  quietly "$client" "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

# from_conda PACKAGE,... [PROGRAM...]. A library comes without its dependencies, because conda's own
# libstdc++ must not displace the compiler's. A tool gets a prefix to itself, and its programs go on PATH.
from_conda() {
  local prefix=$deps/${1%%=*} packages program
  [[ -n $1 ]] || return
  IFS=, read -ra packages <<<"$1"
  shift
  if (($# == 0)); then
    conda_install "$deps/libs" --no-deps "${packages[@]}" || return
    # conda does not escape the spaces that the checkout's path may have.
    find "$deps/libs" -name '*.pc' -exec sed -i -E '/^\w+=\//s/\\? /\\ /g' {} +
    return
  fi
  conda_install "$prefix" "${packages[@]}" || return
  mkdir -p "$deps/bin"
  for program; do ln -sf "$prefix/bin/$program" "$deps/bin/"; done
  hash -r
}

# want DEBIAN_PACKAGE 'CONDA_PACKAGE [PROGRAM...]' CHECK... installs until the check passes, or fails.
want() {
  local debian=$1 conda
  read -ra conda <<<"$2"
  shift 2
  "$@" || { from_apt "$debian" && "$@"; } || { from_conda "${conda[@]:-}" && "$@"; }
}

# As want, but a failure is kept for stop_if_missing, so that the user hears of everything at once.
need() {
  want "$@" && return
  if [[ -n $1 ]]; then missing_debian+=("$1"); else missing_other+=("${2%% *} from conda-forge"); fi
}

stop_if_missing() {
  ((${#missing_debian[@]} + ${#missing_other[@]})) || return 0
  say "these are missing, and could not be installed:"
  ((${#missing_debian[@]} == 0)) || echo "  sudo apt-get install ${missing_debian[*]}" >&2
  ((${#missing_other[@]} == 0)) || printf '  %s\n' "${missing_other[@]}" >&2
  die "with micromamba on PATH, ./dev gets all but the compiler from conda-forge, without root"
}

nvcc_is_suitable() {
  at_least nvcc 12.8 && [[ -z ${cuda_version-} || $(version_of nvcc) == "$cuda_version" ]]
}

# A driver runs any toolkit of its own major version, so 12.8 is the choice unless the driver is newer.
default_cuda_version() {
  if nvidia-smi 2>/dev/null | grep 'CUDA Version: 12' >/dev/null; then echo 12.8; else echo 13.0; fi
}

need_cuda() {
  local version=${cuda_version:-$(default_cuda_version)} folder
  nvcc_is_suitable && return
  for folder in "${CUDA_HOME:-/usr/local/cuda}" "/usr/local/cuda-$version" "$deps/cuda-$version"; do
    if PATH=$folder/bin:$PATH nvcc_is_suitable; then
      PATH=$folder/bin:$PATH
      return
    fi
  done
  # cuda-nvcc-impl is nvcc without conda's own host compiler.
  conda_install "$folder" "cuda-version=$version" cuda-nvcc-impl cuda-cudart-dev cuda-nvrtc-dev libcufft-dev \
    cuda-nvtx-dev || missing_other+=("the CUDA Toolkit ${cuda_version:-12.8 or later}, with its nvcc on PATH")
  PATH=$folder/bin:$PATH
}

compiler_is_suitable() { ${CXX:-c++} -std=c++20 -fsyntax-only -include source_location -x c++ /dev/null 2>/dev/null; }

need_build_tools() {
  need g++ '' compiler_is_suitable
  need pkg-config 'pkg-config pkg-config' have pkg-config
  need ninja-build 'ninja ninja' have ninja
  need meson 'meson meson' at_least meson 1.0
  need libfftw3-dev 'fftw=3.*=nompi*' pkg-config --exists fftw3
  need libzstd-dev zstd pkg-config --exists libzstd
  need nettle-dev nettle pkg-config --exists nettle
  need libcli11-dev cli11=2 pkg-config --exists 'CLI11 >= 2.1'
  want libfmt-dev fmt=10 pkg-config --exists 'fmt >= 9.1' || say "fmt is left to its Meson wrap"
  want nlohmann-json3-dev nlohmann_json=3 pkg-config --exists 'nlohmann_json >= 3.9' ||
    say "nlohmann/json is left to its Meson wrap"
  need_cuda
}

# Debian 12 has only Catch2 2, and conda-forge's later builds need a newer libstdc++ than g++ 12 has.
need_catch2() {
  want pkg-config 'pkg-config pkg-config' have pkg-config || return 0
  want '' catch2=3.5.4 pkg-config --exists 'catch2-with-main >= 3' && return
  say "Catch2 3 is left to its Meson wrap"
  # A minimal Debian lacks the certificates for that download.
  want ca-certificates '' test -e /etc/ssl/certs/ca-certificates.crt || true
}

need_bench_tools() {
  need valgrind 'valgrind valgrind' have valgrind
  want libtbb-dev '' pkg-config --exists tbb || say "oneTBB is not installed, so it is not measured"
  want '' taskflow=4 have_taskflow || say "Taskflow is not installed, so it is not measured"
}

have_taskflow() { [[ -f $deps/libs/include/taskflow/taskflow.hpp || -f /usr/include/taskflow/taskflow.hpp ]]; }

have_dlpack() { grep -qs 'DLPACK_MAJOR_VERSION 1' "$deps/libs/include/dlpack/dlpack.h" /usr/include/dlpack/dlpack.h; }

have_pip() { python3 -m pip --version &>/dev/null; }

# Debian's NumPy is older than DLPack 1, and conda's needs a newer libstdc++ than the compiler's.
want_numpy() {
  want python3-dev '' pkg-config --exists python3 && want python3-pip '' have_pip || return
  [[ -d $deps/python/numpy ]] || quietly python3 -m pip install --target "$deps/python" 'numpy>=2.3'
}

# Without these, some examples are not built and some tests are skipped.
want_test_tools() {
  # The compiler comes first, or Debian would make clang++ the system's.
  need_build_tools
  stop_if_missing
  want libtbb-dev '' pkg-config --exists tbb || say "there is no oneTBB for its example"
  { want libopenmpi-dev '' have mpicxx && want openmpi-bin '' have mpiexec; } || say "there is no MPI for its example"
  want graphviz 'graphviz dot' have dot || say "there is no Graphviz to check graphs with"
  want jq 'jq jq' have jq || say "there is no jq to check traces with"
  want cmake 'cmake cmake' have cmake || say "there is no CMake to check the installed package with"
  want '' dlpack=1 have_dlpack || say "there is no DLPack header to test its adaptor with"
  want_numpy || say "there is no NumPy to read DLPack tensors with"
  want clang '' have clang++ || say "there is no clang++ to check the headers with"
}

# Prints what is there of those that Meson looks for.
optional_parts() {
  if pkg-config --exists tbb; then echo tbb; fi
  if have_taskflow; then echo taskflow; fi
  if have mpicxx; then echo mpi; fi
  if have_dlpack; then echo dlpack; fi
  if pkg-config --exists python3; then echo python; fi
}

# Each major version formats and warns a little differently.
clang_tools_are_suitable() {
  [[ $(version_of clang-format) == 22.* && $(version_of clang-tidy) == 22.* ]] &&
    clang-tidy --config='{Checks: "bugprone-*"}' /dev/null -- -xc -include stddef.h &>/dev/null
}

need_lint_tools() {
  # clang-22 brings the compiler's own headers, which clang-tools lacks.
  need '' 'clang-tools=22,clang-22 clang-format clang-tidy' clang_tools_are_suitable
  need shellcheck 'shellcheck shellcheck' have shellcheck
  need '' 'ruff ruff' have ruff
  need jq 'jq jq' have jq
}
