#!/usr/bin/env bash
# programs.sh SLUICE SLUICE_SIM MATCHED_FILTER uses every command, flag and exit status of the three programs.
set -euo pipefail
sluice=$(realpath "$1") sim=$(realpath "$2") demo=$(realpath "$3")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export SLUICE_CACHE_DIR=$scratch/default

fail() {
  echo "FAILED: $*" >&2
  cat output >&2
  exit 1
}

# exits STATUS COMMAND... leaves what the command printed in the file `output`.
exits() {
  local status=0
  "${@:2}" &>output || status=$?
  ((status == $1)) || fail "${*:2} exited with $status, not $1"
}

printed() { grep -qE -- "$1" output || fail "nothing printed matches $1"; }

entries() { find "$1" -name '*.kernel' | wc -l; }

for flag in help --help -h --version; do exits 0 "$sluice" "$flag"; done
printed '^sluice [0-9]'
exits 2 "$sluice"
exits 2 "$sluice" no-such-command
exits 2 "$sluice" compile --no-such-flag

mkdir headers
echo '#define OFFSET 1' >headers/offset.h
printf '%s\n' '#include <offset.h>' 'template <class T> __global__ void fill(T* out) { *out = GAIN + OFFSET; }' >fill.cu
compile=("$sluice" compile fill.cu -I headers -D GAIN=2 --flag --use_fast_math --name 'fill<float>')
exits 0 "${compile[@]}" --arch sm_80 --arch compute_75 --cache kernels
printed '^miss fill.cu for sm_80'
printed '^miss fill.cu for compute_75'
exits 0 "$sluice" compile --arch=sm_80 --cache=kernels -Iheaders -DGAIN=2 --flag=--use_fast_math --name='fill<float>' fill.cu
printed '^hit fill.cu for sm_80'
exits 0 "${compile[@]}" --arch compute_75 --no-cache --no-line-info -o fill.ptx
grep -q '\.entry' fill.ptx || fail "-o wrote no PTX"
[[ ! -e default ]] || fail "--no-cache used the default cache"
exits 1 "$sluice" compile fill.cu --arch sm_80

exits 0 "$sluice" cache list --cache kernels
printed 'compute_75'
exits 0 "$sluice" cache verify --cache kernels
echo damage >>"$(find kernels -name '*.kernel' -print -quit)"
exits 1 "$sluice" cache verify --cache kernels
exits 0 "$sluice" cache prune --cache kernels --max-size 500M
(($(entries kernels) == 1)) || fail "prune did not leave the one sound entry"
exits 0 env SLUICE_CACHE_DIR=kernels "$sluice" cache clear
(($(entries kernels) == 0)) || fail "clear left an entry"

for flag in --help -h --version; do exits 0 "$sim" "$flag"; done
exits 2 "$sim"
exits 2 "$sim" --schedule never -- true
exits 7 "$sim" sh -c 'exit 7'
for schedule in eager lazy random; do exits 0 "$sim" --schedule "$schedule" -- true; done
exits 0 "$sim" --seed 5 --grace 10 --timeout=30 --stats --devices 3 --arch 90,90,80 --memory 100M,1G,2048K \
  --peers 0-1,1-2 --driver 13000 --fail cudaMalloc:3=2 --fault 400 --reuse --hidden-sync --strict-free -- "$sluice" info
printed 'sm_90.* 100 MiB'
printed 'sm_80'

for flag in --help -h; do exits 0 "$demo" "$flag"; done
exits 2 "$demo" --no-such-flag
exits 2 "$demo" --rate 1024
exits 1 "$sim" -- "$demo" --rate=1024 --templates missing.npy absent.npy --signals missing.npy absent.npy
exits 0 "$sim" -- "$demo" --csv --plot plot.svg --graph graph.dot --trace trace.json --profile
printed '^signal,template,sample,snr$'
for file in plot.svg graph.dot trace.json; do [[ -s $file ]] || fail "$file was not written"; done
