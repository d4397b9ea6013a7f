#!/usr/bin/env bash
# bundle_test.sh BUILD makes the GPU bundle, moves it, and runs it under the simulator without jq or Graphviz.
set -euo pipefail
root=$(dirname "$(dirname "$(realpath "$0")")")
build=$(realpath "$1")
command -v jq >/dev/null || exit 77
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset LD_LIBRARY_PATH

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

ninja -C "$build" --quiet bundle
"$root/scripts/make-bundle" "$build" made
mv made 'the bundle'
run=$scratch/'the bundle'/run
! grep -F -e "$build" -e "$root" 'the bundle/jobs.sh' || fail "a job names the checkout"

mkdir bin
IFS=: read -ra folders <<<"$PATH"
for folder in "${folders[@]}"; do cp -sn "$(realpath -m "$folder")"/* bin 2>/dev/null || true; done
rm -f bin/{jq,dot,compute-sanitizer}
# The stand-in for compute-sanitizer runs the program after its six words of options, unless told to refuse.
cat >bin/compute-sanitizer <<'END'
#!/bin/sh
[ -z "$REFUSE" ] || { echo 'Error: Device not supported'; exit 1; }
shift 6
exec "$@"
END
chmod +x bin/compute-sanitizer
export PATH=$scratch/bin

"$run" --list >order
[[ $(head -n 5 order | xargs) == "libraries conformance demo ligo bench-"* ]] || fail "the jobs start out of order"
[[ $(tail -n 1 order) == *-exact ]] || fail "the exact allocator is not last"
! grep -E 'faults|jit-compiler|npy' order || fail "the jobs above do not belong in the main run"

"$run" --simulate report.txt || fail "the bundle failed"
! grep -F "=> $build" report.txt || fail "the bundle loads from the build folder"
grep -q 'SKIPPED' report.txt || fail "no test noticed that jq is missing"
sed -n '/^==== summary/,$p' report.txt >summary
grep -q 'blocking event' summary || fail "the summary lacks the benchmarks"
grep -q 'memcheck:[0-9]' summary || fail "compute-sanitizer was not run"
"$run" --simulate --faults faults.txt || fail "the cases that fault the device failed"

# Meson is written in Python, so there is a python3 to find these.
mkdir -p wheels/nvidia/{cufft,cuda_nvrtc}/lib
libraries=$(dirname "$(sed -n 's/^libnvrtc.* => //p' report.txt | head -n 1)")
ln -s "$libraries"/libcufft.so.* wheels/nvidia/cufft/lib
ln -s "$libraries"/libnvrtc*.so.* wheels/nvidia/cuda_nvrtc/lib
CUDA_HOME=$scratch/none PYTHONPATH=$scratch/wheels "$run" --simulate --only libraries wheels.txt ||
  fail "the libraries do not work from wheels"
(($(grep -cE "^lib(cufft|nvrtc).* => $scratch/wheels/" wheels.txt) == 2)) || fail "the wheels were not used"

REFUSE=1 "$run" --simulate --only '*check' >output || fail "a sanitizer that refuses the device failed the run"
grep -q '^0 passed, 0 failed, 3 skipped' output || fail "a sanitizer that refuses the device was not skipped"
! "$run" --simulate --only no-such-job 2>/dev/null || fail "an unknown job was accepted"

echo "listed tests stuck sh -c 'echo last words; exec sleep 600'" >>'the bundle/jobs.sh'
! SLUICE_BUNDLE_JOB_SECONDS=2 "$run" --simulate --only stuck >output || fail "a job that hangs passed"
grep -A 1 '^FAILED stuck: stopped' output | grep -q 'last words' || fail "the summary lacks a failure's last lines"
