#!/usr/bin/env bash
# Runs whole programs under the launcher. Arguments: the launcher, its library, nvcc, the host compiler and
# the folder of libcudart.
set -u
sim=$1 library=$2 nvcc=$3 compiler=$4 cuda_libraries=$5
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ulimit -c 0
failures=0

# expect WHAT STATUS PATTERN COMMAND...: the command exits with STATUS, and its output on one line matches.
expect() {
  local what=$1 status=$2 pattern=$3 output
  shift 3
  output=$("$@" 2>&1)
  local got=$?
  if [[ $got != "$status" || ! ${output//$'\n'/ } =~ $pattern ]]; then
    printf 'FAILED: %s\n  wanted status %s and /%s/, got %s and:\n%s\n' "$what" "$status" "$pattern" "$got" "$output"
    failures=$((failures + 1))
  fi
}

cuda() { "$nvcc" -ccbin "$compiler" -Wno-deprecated-gpu-targets "$@" || exit 1; }
link() { cuda "$work/$1.o" -o "$work/$2" -L"$cuda_libraries" -Xlinker -rpath,"$cuda_libraries" "${@:3}"; }

cuda -c "$here/scenarios.cu" -o "$work/ptx.o" -gencode=arch=compute_75,code=compute_75
cuda -c "$here/scenarios.cu" -o "$work/own.o" -gencode=arch=compute_75,code=compute_75 --default-stream per-thread \
  --compress-mode=speed # LZ4, as CUDA 12 does by default; CUDA 13 uses zstd.
cuda -c "$here/scenarios.cu" -o "$work/cubin.o" -gencode=arch=compute_90,code=sm_90
link ptx program -cudart shared
link ptx static
link own per-thread -cudart shared
link cubin no-ptx -cudart shared
program=$work/program

expect 'an ordinary program runs' 0 '^cudaSuccess 42$' "$sim" -- "$program" compute
expect 'it runs again after a device reset' 0 '^cudaSuccess 42 cudaSuccess 42$' "$sim" "$program" reset
for schedule in eager lazy random; do
  expect "symbols are read and written within their bounds ($schedule)" 0 \
    '^12 bytes: 1 20 30, last 30 cudaSuccess cudaErrorInvalidValue$' "$sim" --schedule $schedule -- "$program" symbols
done
expect 'the status is passed on' 3 '^$' "$sim" -- sh -c 'exit 3'
expect 'a finding gives 66' 66 'race: .*set\(int\*, int\).* 1 finding$' "$sim" -- "$program" race
# shellcheck disable=SC2016 # The inner shell expands it.
expect 'so does one in a child' 66 'race' "$sim" -- sh -c '"$0" race; true' "$program"
expect 'a failed random run prints its seed' 66 '--seed 12$' "$sim" --schedule random --seed=12 -- "$program" race
expect 'no progress is a finding' 66 'no-progress.*spin.*LaunchTimeout' "$sim" --timeout 1 -- "$program" stuck
expect 'the host cannot read device memory' 139 'signal 11' "$sim" -- "$program" read-device
expect 'only a child forked before the first call has CUDA' 0 \
  '^cudaSuccess 42 cudaSuccess 42 cudaErrorInitializationError$' "$sim" -- "$program" fork

expect 'the lazy schedule shows a buffer changed too early' 0 'uploaded 2' "$sim" -- "$program" late-upload
expect 'the lazy schedule runs the newest work first' 66 'last 0' "$sim" -- "$program" order
expect 'the eager schedule runs the oldest work first' 66 'last 15' "$sim" --schedule eager -- "$program" order
# shellcheck disable=SC2317 # expect calls it.
orders() {
  for seed in 1 2 3 4 5 6 7 8; do "$sim" --schedule random --seed "$seed" -- "$program" order 2>/dev/null; done | sort -u
}
expect 'seeds give different orders' 0 'last.*last' orders

expect 'threads share the default stream' 0 '^$' "$sim" -- "$program" two-threads
expect 'unless built not to' 66 'race' "$sim" -- "$work/per-thread" two-threads
expect 'per-thread streams work' 0 '^cudaSuccess 42$' "$sim" -- "$work/per-thread" compute

expect 'devices are as described' 0 '9.0/64/0 8.6/1024/0 12.0/1/1' \
  "$sim" --arch 90,86,120 --memory 64M,1G,1024K --peers 0-2 -- "$program" devices
expect 'the statistics name calls and contexts' 0 '1 cudaSetDevice.*context: 2 ' \
  "$sim" --devices 3 --stats -- "$program" devices
expect 'the statistics name leaks' 0 '1 device allocations \(4 bytes\)' "$sim" --stats -- "$program" compute
expect 'there may be no device' 0 '^cudaErrorNoDevice$' "$sim" --devices 0 -- "$program" devices
expect 'or no driver' 0 '^cudaErrorInsufficientDriver$' "$sim" --driver 0 -- "$program" devices
expect 'a call fails on request' 0 '^cudaErrorUnknown 0$' "$sim" --fail cudaLaunchKernel:2=999 -- "$program" compute
expect 'the statistics count graphs' 0 '3 cudaGraphLaunch.* 1 graphs, 1 executable graphs' "$sim" --stats -- "$program" graph
expect 'a graph replays on a per-thread stream' 0 '^cudaSuccess 42$' "$sim" --queues 1 --driver-lock -- "$work/per-thread" graph
expect 'or faults' 0 '^cudaErrorIllegalAddress 0$' "$sim" --fault 2 -- "$program" compute

gencode=-arch=sm_75
for flag in -O2 -G; do
  cuda "$gencode" $flag -rdc=true -lib "$here/linked_library.cu" -o "$work/liblinked.a"
  cuda "$gencode" $flag -rdc=true -c "$here/linked_main.cu" -o "$work/linked.o"
  link linked linked "$gencode" -cudart shared "$work/liblinked.a"
  expect "separately compiled device code runs ($flag)" 0 '^main 5 library 125 cudaSuccess 125$' "$sim" -- "$work/linked"
done

# A stand-in for cuRAND, which the toolkit need not have.
echo 'extern "C" int curandCreateGenerator() { return 0; }' | "$compiler" -xc++ -shared -fPIC - -o "$work/libcurand.so"
echo 'extern "C" int curandCreateGenerator(); int main() { return curandCreateGenerator(); }' |
  "$compiler" -xc++ - -xnone "$work/libcurand.so" -o "$work/random"
expect 'a library with its own runtime is named' 66 'unsupported: cuRAND brings its own CUDA runtime' "$sim" "$work/random"

expect 'a static runtime is explained' 2 'statically.*-cudart shared' "$sim" -- "$work/static" compute
expect 'so is a program without PTX' 66 'unsupported: .*PTX' "$sim" -- "$work/no-ptx" compute
expect 'and one for another device' 0 '--arch' "$sim" --arch 80 -- "$work/no-ptx" compute
expect 'a missing program is named' 127 'cannot run .*missing' "$sim" -- "$work/missing"
expect "the program's arguments stay as they are" 0 '^--help \[a,b\] -- --seed$' "$sim" --stats printf '%s\n' --help '[a,b]' -- --seed
expect 'the last of a repeated option counts' 0 '^cudaErrorNoDevice$' "$sim" --devices 2 --devices=0 -- "$program" devices
expect 'the help names the options' 0 '--queues N.*--strict-capture' "$sim" --help
expect 'the version is printed' 0 '^sluice-sim [0-9.]+$' "$sim" --version
expect 'a missing value is refused' 2 '--seed' "$sim" --seed
expect 'no program is refused' 2 'name a program' "$sim" --stats
for bad in '--schedule soon' '--devices 17' '--devices 3 --arch 90,80' '--memory 1X' '--peers 0-5' '--fail x:y' '--queues 33' '--what 1'; do
  read -ra words <<<"$bad"
  expect "$bad is refused" 2 "${words[-2]}" "$sim" "${words[@]}" -- true
done

cuda -c "$here/scenarios.cu" -o "$work/thread.o" -gencode=arch=compute_75,code=compute_75 -Xcompiler -fsanitize=thread
cp "$work/ptx.o" "$work/address.o"
for sanitizer in address thread; do
  if ! (link $sanitizer $sanitizer -cudart shared -Xcompiler -fsanitize=$sanitizer && "$work/$sanitizer") &>/dev/null; then
    echo "skipped: -fsanitize=$sanitizer does not work on this machine"
    continue
  fi
  expect "-fsanitize=$sanitizer stays quiet" 0 '^11 2 3 $' "$sim" -- "$work/$sanitizer" download
done

mkdir "$work/a copy"
cp "$sim" "$work/a copy"
expect 'a missing library is named' 2 'libsluice-sim.so' "$work/a copy/sluice-sim" -- true
cp "$library" "$work/a copy"
expect 'a copy works in any folder' 0 '^cudaSuccess 42$' "$work/a copy/sluice-sim" -- "$program" compute

exit $((failures > 0))
