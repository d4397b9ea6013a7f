#!/usr/bin/env bash
# Runs the MPI example on this machine, under the simulator, and compares it with a single process.
set -euo pipefail

mpirun=$1 sim=$(realpath "$2") single=$(realpath "$3") parallel=$(realpath "$4")
[[ $("$mpirun" --version) =~ Open\ MPI|OpenRTE ]] || exit 77

scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null || true; rm -rf "$scratch"' EXIT
cd "$scratch"
export SLUICE_CACHE_DIR=$scratch/cache TMPDIR=$scratch

# Shared memory between ranks, and loopback to the launcher. Open MPI 4 and 5 differ in its name.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
export OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm_rsh_agent=false
export PRTE_MCA_if_include=lo

it() { echo "${behaviour:+ok ($SECONDS s)$'\n'}$1"; behaviour=$1; }
fail() { echo "FAILED: $behaviour: $*"; cat out err; exit 1; }

# launch STATUS ARGUMENTS...
launch() {
  local status=0
  timeout 120 "$mpirun" --oversubscribe --bind-to none "${@:2}" >out 2>err </dev/null || status=$?
  ((status == $1)) || fail "the exit status is $status"
}
# The values of one column in the table of ranks.
column() { awk -v n="$1" '/^ +[0-9]+ +[-0-9]+ +[0-9]+ / { printf "%s%s", gap, $n; gap = " " }' err; }
total() { echo $(($(column "$1" | tr ' ' +))); }
same_rows() { diff <(grep -vE "^(${1:-}-*)," expected) out || fail "the rows differ"; }
said() { [[ $(grep -cE "$1" err) == 1 ]] || fail "it did not say once: $1"; }

# npy SHAPE COUNT prints that many seeded float32 values, between -2 and 2.
RANDOM=1
npy() {
  local i bytes
  printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' "{'descr': '<f4', 'fortran_order': False, 'shape': ($1), }"
  for ((i = 0; i < $2; i++)); do
    printf -v bytes '\\x00\\x00\\x%02x\\x%02x' $((RANDOM % 256)) $((RANDOM % 2 * 128 + 63))
    printf '%b' "$bytes"
  done
}
signals=(s{0..7}.npy)
for name in "${signals[@]}"; do npy 128, 128 >"$name"; done
for name in t0.npy t1.npy; do npy '2, 128' 256 >"$name"; done
search=(--rate 16 --templates t0.npy t1.npy --csv --signals "${signals[@]}")
rank=("$sim" --devices 2 -- "$parallel" "${search[@]}")

it "one rank fills the kernel cache, and gives the rows of a single process"
launch 0 -n 1 "${rank[@]}"
"$sim" -- "$single" "${search[@]}" >expected 2>/dev/null
[[ $(sort -u expected | wc -l) == 17 ]] || fail "the single process gave other than 16 rows"
same_rows
(($(total 4) > 0)) || fail "nothing was compiled"

it "four ranks give each row once, take the GPUs in turn, and compile nothing"
launch 0 -n 4 "${rank[@]}"
same_rows
[[ $(column 2) == "0 1 0 1" && $(total 3) == 8 && $(total 4) == 0 ]] || fail "the table is wrong"

# Two ranks, in folders whose signals are pipes, so that the script decides who gets how far. Rank 1 takes one
# signal and is then held until rank 0 has read all the others. What it gets is FILE, or else that signal.
await() { until eval "$1"; do sleep 0.02; done; }
with_slow_rank() {
  local status=$1 file=${2:-} name
  rm -rf fast slow taken
  mkdir fast slow
  : >served
  for name in "${signals[@]}"; do
    mkfifo {fast,slow}/"$name"
    { await '[[ -s taken ]]' && cat "$name" && echo >>served; } >"fast/$name" &
    # shellcheck disable=SC2016
    { echo "${name%.npy}" >taken && await '(($(wc -l <served) == 7))' && cat "${file:-$name}"; } >"slow/$name" &
  done
  cp t?.npy fast && cp t?.npy slow
  launch "$status" -n 1 --wdir "$scratch/fast" "${rank[@]}" : \
    -n 1 --wdir "$scratch/slow" env SLUICE_CACHE_DIR="$scratch/unused" "${rank[@]}"
}

it "a slow rank takes fewer signals, and uses rank 0's kernel cache"
with_slow_rank 0
same_rows
[[ $(column 3) == "7 1" ]] || fail "they took $(column 3)"
[[ $(total 4) == 0 && $(column 5) != *" 0" && ! -e unused ]] || fail "rank 1 has a cache of its own"

it "a frame that fails on one rank is reported once, and hangs nobody"
npy 128, 127 >nan && printf '\x00\x00\xc0\x7f' >>nan
with_slow_rank 1 nan
same_rows "$(<taken)"
said "signal $(<taken).npy: .*\(on rank 1\)"

it "the others do the work of a rank that has no GPU"
launch 1 -n 1 "$sim" --devices 0 -- "$parallel" "${search[@]}" : -n 1 "${rank[@]}"
same_rows
said "rank 0 stopped: there is no GPU"

it "device faults on all ranks leave no signal unaccounted for"
launch 1 -n 2 "$sim" --fault cudaLaunchKernel:1=700 -- "$parallel" "${search[@]}"
same_rows 's.'
for name in "${signals[@]}"; do said "signal $name: "; done

it "a missing template is reported once"
launch 1 -n 2 "${rank[@]}" --templates missing.npy
said "template missing.npy"
echo "ok ($SECONDS s)"
