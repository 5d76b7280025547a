#!/usr/bin/env bash
set -euo pipefail
if [ $# -lt 2 ]; then
    echo "usage: $0 CONFIG NPROC [options of train.py]" >&2
    exit 2
fi
tools=$(dirname "$0")
exec bash "$tools/torchrun.sh" "$2" "$tools/train.py" "$1" "${@:3}"
