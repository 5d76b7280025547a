#!/usr/bin/env bash
set -euo pipefail
if [ $# -lt 3 ]; then
    echo "usage: $0 CONFIG CHECKPOINT NPROC [options of test.py]" >&2
    exit 2
fi
tools=$(dirname "$0")
exec bash "$tools/torchrun.sh" "$3" "$tools/test.py" "$1" "$2" "${@:4}"
