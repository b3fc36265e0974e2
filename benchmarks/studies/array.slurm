#!/bin/bash
# Eight shares of one study, into one folder. Submit it again to finish whatever was cut short.
#SBATCH --array=0-7
#SBATCH --cpus-per-task=4
#SBATCH --mem=4G
#SBATCH --time=00:30:00

# Not the count of tasks submitted, so that `sbatch --array=5` redoes one share of the eight.
SHARDS=8

rl-triad run benchmarks/studies/collision.toml -o runs/collision \
    --shard "$SLURM_ARRAY_TASK_ID/$SHARDS" --workers "$SLURM_CPUS_PER_TASK"
