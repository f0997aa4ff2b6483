/* From a result file to its policy played by N players. All is collective over the run's world. */
#ifndef AMSA_RUN_SIMULATION_H
#define AMSA_RUN_SIMULATION_H

#include "run/run.h"
#include "simulate/simulate.h"

typedef struct amsa_simulation_job {
  /* What was asked. */
  const char *source, *output; /* no file is written if `output` is NULL */
  int64_t trial;               /* AMSA_UNSET for the first */
  amsa_config *config;         /* the keys of amsa_simulation_options */

  amsa_simulation_settings settings;
  amsa_result result;
  amsa_model model;
  amsa_limit limit;
  amsa_simulation simulation;
  amsa_arena arena;
} amsa_simulation_job;

/* The run's input overrides the result's settings. amsa_simulation_job_close follows both always.
 */
int amsa_simulation_job_prepare(amsa_simulation_job *job, amsa_run *run, amsa_error *error);
int amsa_simulation_job_play(amsa_simulation_job *job, amsa_run *run, amsa_error *error);
void amsa_simulation_job_close(amsa_simulation_job *job);

#endif
