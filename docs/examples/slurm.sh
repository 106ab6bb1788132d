#!/bin/bash
#SBATCH --job-name=curiosity
#SBATCH --ntasks=8
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=1G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --signal=TERM@600
#SBATCH --open-mode=append

run=runs/breakout-$SLURM_JOB_ID
if [ -f "$run/config.yaml" ]; then
    srun --mpi=pmi2 curiosity train --resume "$run"
else
    srun --mpi=pmi2 curiosity train --logdir "$run" --env Breakout --feat_learning idf "$@"
fi
status=$?

# 143: it saved on SIGTERM, ten minutes before the time limit, so queue again.
if [ "$status" -eq 143 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
