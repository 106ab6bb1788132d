#!/bin/bash
#SBATCH --job-name=curiosity
#SBATCH --ntasks=8
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=1G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --signal=TERM@600
#SBATCH --open-mode=append
# For a GPU a rank, submit with: sbatch --nodes=1 --gres=gpu:8 --mem-per-cpu=2G slurm.sh

# A job that was given GPUs must not train without them.
device=auto
if [ -n "$SLURM_JOB_GPUS" ]; then
    device=gpu
fi

# Some versions of srun do not inherit --cpus-per-task from the job.
train=(srun --mpi=pmi2 --cpus-per-task="$SLURM_CPUS_PER_TASK" curiosity train --device "$device")
run=runs/breakout-$SLURM_JOB_ID
if [ -f "$run/config.yaml" ]; then
    "${train[@]}" --resume "$run"
else
    "${train[@]}" --logdir "$run" --env Breakout --feat_learning idf "$@"
fi
status=$?

# 143: it saved on SIGTERM, ten minutes before the time limit, so queue again.
if [ "$status" -eq 143 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
