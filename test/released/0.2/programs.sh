#!/usr/bin/env bash
# programs.sh SLUICE_SIM uses the simulator's new flags. The cases of simulator.cpp check what they do.
set -euo pipefail
status=0
"$1" --driver-lock --queues 4 --fft-default-stream --strict-capture -- sh -c 'exit 7' || status=$?
((status == 7))
