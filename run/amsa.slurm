#!/usr/bin/env bash
# A Slurm job that saves before its time limit and requeues itself until the run has ended.
# Usage: sbatch --ntasks=64 --time=4:00:00 run/amsa.slurm CONFIG.yaml [KEY=VALUE ...]
#   AMSA_PROGRAM       the program; by default amsa, from the PATH
#   AMSA_LAUNCHER      by default mpirun; or, for example, "srun --mpi=pmix --kill-on-bad-exit"
#   AMSA_MAX_RESTARTS  by default 100
# amsa watches the job's end time. To stop it earlier, add an option such as --signal=B:USR1@600.
# That is not the default, because Slurm would warn a short job before this script could listen.
#
#SBATCH --job-name=amsa
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

child='' cancelled=0 stopped=75
trap 'interrupted=1; [[ -z $child ]] || kill -USR1 "$child" 2>/dev/null' USR1
trap 'interrupted=1; cancelled=1' TERM

# In an array, one task's SLURM_JOB_ID names the whole array.
job=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
restarts=${SLURM_RESTART_COUNT:-0}

# Slurm sets this itself only from version 23.02.
if [[ -z ${SLURM_JOB_END_TIME:-} ]]; then
  SLURM_JOB_END_TIME=$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs="$job" --format=%e) ||
    echo "amsa.slurm: the job's end time is unknown, so only a signal can requeue it" >&2
  export SLURM_JOB_END_TIME
fi

# In the background, because a shell runs no trap while it waits for a command in the foreground.
read -ra launcher <<<"${AMSA_LAUNCHER:-mpirun}"
"${launcher[@]}" "${AMSA_PROGRAM:-amsa}" run "$@" --continue &
child=$! interrupted=1
while ((interrupted)); do
  interrupted=0
  wait "$child"
  status=$?
done

if ((status != stopped || cancelled)); then exit "$status"; fi
if ((restarts >= ${AMSA_MAX_RESTARTS:-100})); then
  echo "amsa.slurm: not finished after $restarts restarts; submit it again to go on" >&2
  exit "$status"
fi
echo "amsa.slurm: requeueing job $job" >&2
scontrol requeue "$job"
