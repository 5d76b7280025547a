#!/usr/bin/env bash
set -euo pipefail
if [ $# -lt 4 ]; then
    echo "usage: [GPUS=1] [GPUS_PER_NODE=8] [CPUS_PER_TASK=4] [SRUN_ARGS=...] [SBATCH=1] $0 PARTITION JOB_NAME CONFIG WORK_DIR [options of train.py]" >&2
    exit 2
fi
gpus=${GPUS:-1}
per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
if ((gpus % per_node)); then
    echo "error: GPUS=$gpus is not a multiple of GPUS_PER_NODE=$per_node." >&2
    exit 2
fi
read -ra extra <<< "${SRUN_ARGS:-}"

resources=(--partition="$1" --job-name="$2" --nodes=$((gpus / per_node)) --ntasks-per-node=1 --gres=gpu:"$per_node"
           --cpus-per-task=$((${CPUS_PER_TASK:-4} * per_node)) ${extra[@]+"${extra[@]}"})
tools=$(cd "$(dirname "$0")" && pwd)

# Slurm requeues only batch jobs. This one runs the script again, inside its allocation.
if [ "${SBATCH:-0}" = 1 ]; then
    exec sbatch "${resources[@]}" --requeue --open-mode=append <<SCRIPT
#!/usr/bin/env bash
SBATCH=0 SRUN_ARGS= exec bash $(printf '%q ' "$tools/slurm_train.sh" "$@")
SCRIPT
fi

# One task a node starts that node's ranks. Started again, they go on from the last checkpoint.
exec srun "${resources[@]}" --kill-on-bad-exit=1 \
    bash -c '
        export NNODES=$SLURM_NNODES NODE_RANK=$SLURM_NODEID
        MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p) exec bash "$@"
    ' vqaood "$tools/dist_train.sh" "$3" "$per_node" --work-dir "$4" --auto-resume "${@:5}"
