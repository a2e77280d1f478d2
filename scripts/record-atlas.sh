#!/usr/bin/env bash
# Record the emulator's part of the atlas. See "Record a new GPU" in docs/architecture.md for the rest.
# Usage, from the checkout: scripts/record-atlas.sh NVCC_12_9 NVCC_13_5
set -euo pipefail
record() { fragprobe snapshot --family wmma --source emulator --arch "$1" -o "fragprobe/atlas/$1.json" "${@:2}"; }

for arch in sm_70 sm_72 sm_101; do record "$arch" --nvcc "$1"; done  # CUDA 13 dropped these
record sm_107 --nvcc "$2"  # CUDA 13.0 lacks it
for arch in sm_75 sm_80 sm_86 sm_87 sm_88 sm_89 sm_100 sm_103 sm_110 sm_120 sm_121; do record "$arch"; done
