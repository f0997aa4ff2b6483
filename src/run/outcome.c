/* What a job has found, for every rank. */
#include "results/import.h"
#include "run/run.h"

#include <inttypes.h>
#include <math.h>

double amsa_job_metric_at(const amsa_job *job, const amsa_record *record, int64_t point) {
  int metric = job->settings.stop.metric;
  if (metric < 0 || point < 0 || point >= record->points) return NAN;
  return record->rows[point * record->width + metric];
}

/* Merges the ranks' copies of something that is zero wherever a rank has no say. */
static void combine(const amsa_comm *world, void *bytes, size_t size) {
  const size_t most = 1 << 26;
  for (size_t at = 0; at < size; at += most)
    MPI_Allreduce(MPI_IN_PLACE, (char *)bytes + at, (int)(size - at < most ? size - at : most),
                  MPI_BYTE, MPI_BOR, world->mpi);
}

/* The reason is that of the first trial with the job's status. */
static void explain(amsa_run *run, const amsa_verdict *verdicts) {
  amsa_job *job = &run->job;
  const amsa_crew *crew = &job->crew;
  int64_t worst = 0;
  while (worst + 1 < job->settings.trials && verdicts[worst].status != job->status) worst++;
  char reason[AMSA_REASON_SIZE] = "";
  int64_t own = worst - crew->share.first;
  if (own >= 0 && own < crew->share.count && crew->comm.rank == 0)
    amsa_verdict_explain(&job->settings.stop, &crew->trials[own], &crew->records[own].score,
                         crew->records[own].status, reason);
  combine(&run->world, reason, sizeof reason);
  if (job->settings.trials == 1)
    snprintf(job->reason, sizeof job->reason, "%s", reason);
  else
    snprintf(job->reason, sizeof job->reason, "in trial %" PRId64 ", %.460s", worst, reason);
}

int amsa_job_conclude(amsa_run *run, amsa_error *error) {
  amsa_job *job = &run->job;
  const amsa_crew *crew = &job->crew;
  amsa_verdict *verdicts = AMSA_NEW(&job->arena, amsa_verdict, job->settings.trials);
  AMSA_TRY(amsa_comm_agree(&run->world, amsa_arena_check(&job->arena, error), error));
  amsa_error missing = {0}; /* its note collects the reasons */
  if (job->missing) amsa_note(&missing, "%s", job->missing);
  for (int64_t i = 0; crew->comm.rank == 0 && i < crew->share.count; i++) {
    const amsa_record *record = &crew->records[i];
    amsa_verdict *verdict = &verdicts[record->index];
    verdict->status = record->status;
    verdict->iteration = record->trial->iteration;
    verdict->metrics_iteration = record->score.iteration;
    memcpy(verdict->metric, record->score.metric, sizeof verdict->metric);
    verdict->coverage = job->untouched ? NAN : record->score.coverage;
    if (record->score.missing) amsa_note(&missing, "%s", record->score.missing);
  }
  combine(&run->world, verdicts, (size_t)job->settings.trials * sizeof *verdicts);
  amsa_comm_agree(&run->world, AMSA_OK, &missing);
  job->missing = missing.note[0] ? amsa_arena_print(&job->arena, "%s", missing.note) : NULL;
  for (int64_t k = 0; k < job->settings.trials; k++)
    if (verdicts[k].status > job->status) job->status = verdicts[k].status;
  if (!job->reason[0] && !job->untouched) explain(run, verdicts);
  job->verdicts = verdicts;
  return AMSA_OK;
}

amsa_status amsa_run_status(const amsa_run *run) { return run->job.status; }

const char *amsa_run_reason(const amsa_run *run) { return run->job.reason; }

int64_t amsa_run_metrics_iteration(const amsa_run *run, int64_t trial) {
  return trial >= 0 && trial < amsa_run_trials(run) ? run->job.verdicts[trial].metrics_iteration
                                                    : -1;
}

int64_t amsa_run_iteration(const amsa_run *run) { return run->job.iteration; }

int64_t amsa_run_trials(const amsa_run *run) {
  return run->job.verdicts ? run->job.settings.trials : 0;
}

const char *amsa_run_metric_name(const amsa_run *run, int index) {
  const amsa_outline *outline = &run->job.settings.problem.outline;
  return index >= 0 && index < outline->metrics ? outline->metric[index] : NULL;
}

double amsa_run_metric(const amsa_run *run, const char *name, int64_t trial) {
  if (trial < 0 || trial >= amsa_run_trials(run)) return NAN;
  for (int i = 0; amsa_run_metric_name(run, i); i++)
    if (strcmp(amsa_run_metric_name(run, i), name) == 0) return run->job.verdicts[trial].metric[i];
  return NAN;
}

/* Sets `array` on the ranks of the trial's communicator. */
static int find_array(const amsa_job *job, const char *name, int64_t trial,
                      const amsa_array **array, amsa_error *error) {
  const amsa_share *share = &job->crew.share;
  if (!job->verdicts || trial < 0 || trial >= job->settings.trials)
    return amsa_fail(error, AMSA_BAD_INPUT, "solution: the run has no trial %" PRId64, trial);
  if (trial < share->first || trial >= share->first + share->count) return AMSA_OK;
  *array = amsa_arrays_find(&job->crew.trials[trial - share->first].solution, name);
  if (!*array) return amsa_fail(error, AMSA_BAD_INPUT, "solution: it has no array \"%s\"", name);
  if (!job->untouched) return AMSA_OK;
  return amsa_import_array(job->settings.output.file, trial, *array, NULL, error);
}

/* The leader of the trial's communicator tells all ranks the axes. */
static void describe_array(amsa_run *run, const amsa_array *array) {
  amsa_job *job = &run->job;
  struct {
    int64_t axes, shape[AMSA_MAX_AXES];
    char axis[AMSA_MAX_AXES][2 * AMSA_NAME_SIZE];
  } told = {0};
  for (; array && job->crew.comm.rank == 0 && told.axes < array->axes; told.axes++) {
    told.shape[told.axes] = array->shape[told.axes];
    snprintf(told.axis[told.axes], sizeof *told.axis, "%s", array->axis[told.axes]);
  }
  combine(&run->world, &told, sizeof told);
  amsa_solution *solution = &job->solution;
  *solution = (amsa_solution){.size = sizeof *solution, .axes = (int)told.axes, .count = 1};
  for (int i = 0; i < solution->axes; i++) {
    solution->axis[i] = amsa_arena_print(&job->solution_arena, "%s", told.axis[i]);
    solution->count *= solution->shape[i] = told.shape[i];
  }
}

int amsa_run_solution(amsa_run *run, const char *name, int64_t trial,
                      const amsa_solution **solution, amsa_error *error) {
  amsa_job *job = &run->job;
  const amsa_array *array = NULL;
  *solution = NULL;
  amsa_arena_release(&job->solution_arena);
  AMSA_TRY(amsa_comm_agree(&run->world, find_array(job, name, trial, &array, error), error));
  describe_array(run, array);
  double *values = AMSA_NEW(&job->solution_arena, double, job->solution.count);
  AMSA_TRY(amsa_comm_agree(&run->world, amsa_arena_check(&job->solution_arena, error), error));
  for (int64_t outer = 0; array && outer < array->outer; outer++)
    amsa_array_get(array, outer, array->first, array->count,
                   values + (outer * array->length + array->first) * array->inner);
  combine(&run->world, values, (size_t)job->solution.count * sizeof *values);
  job->solution.values = values;
  *solution = &job->solution;
  return AMSA_OK;
}
