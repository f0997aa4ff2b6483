#include "run/ensemble.h"

#include "model/conformance.h"
#include "results/import.h"
#include "systems/systems.h"

amsa_share amsa_share_of(const amsa_settings *settings, int ranks, int rank) {
  int64_t trials = settings->trials, useful = amsa_problem_useful_ranks(&settings->problem);
  int groups = trials < ranks ? (int)trials : ranks, group = 0;
  while (amsa_block_start(ranks, groups, group + 1) <= rank) group++;
  int64_t leader = amsa_block_start(ranks, groups, group);
  int64_t size = amsa_block_start(ranks, groups, group + 1) - leader;
  if (size > useful) size = useful > 1 ? useful : 1;
  if (rank >= leader + size) return (amsa_share){.groups = groups, .group = groups};
  int64_t first = amsa_block_start(trials, groups, group);
  return (amsa_share){groups, group, (int)size, first,
                      amsa_block_start(trials, groups, group + 1) - first};
}

int amsa_vet_game(amsa_model *model, const amsa_settings *settings, amsa_error *error) {
  bool is_amsas = settings->source.file != NULL;
  for (const amsa_game *const *game = amsa_built_in_games; *game; game++)
    is_amsas |= (*game)->setup == settings->game.calls.setup;
  return is_amsas || model->info->whole_arrays ? AMSA_OK : amsa_declarations_test(model, error);
}

static int open_trials(amsa_ensemble *ensemble, const amsa_settings *settings, amsa_error *error) {
  const amsa_problem *problem = &settings->problem;
  int64_t count = ensemble->share.count;
  ensemble->trials = AMSA_NEW(&ensemble->arena, amsa_trial, count);
  ensemble->records = AMSA_NEW(&ensemble->arena, amsa_record, count);
  ensemble->scored = AMSA_NEW(&ensemble->arena, int64_t, count);
  AMSA_TRY(amsa_comm_agree(&ensemble->comm, amsa_arena_check(&ensemble->arena, error), error));
  if (problem->game) {
    int code = amsa_problem_open_model(problem, &ensemble->comm, &ensemble->model, error);
    AMSA_TRY(amsa_comm_agree(&ensemble->comm, code, error));
    AMSA_TRY(amsa_vet_game(&ensemble->model, settings, error));
  }
  while (ensemble->opened < count) {
    int64_t i = ensemble->opened++, index = ensemble->share.first + i;
    AMSA_TRY(amsa_trial_open(&ensemble->trials[i], problem, problem->game ? &ensemble->model : NULL,
                             &ensemble->comm, index, error));
    int code = amsa_record_open(&ensemble->records[i], &ensemble->trials[i], index,
                                settings->output.record, error);
    AMSA_TRY(amsa_comm_agree(&ensemble->comm, code, error));
    ensemble->records[i].status = AMSA_RUNNING;
    ensemble->scored[i] = -1;
  }
  return AMSA_OK;
}

int amsa_ensemble_open(amsa_ensemble *ensemble, const amsa_settings *settings,
                       const amsa_comm *world, amsa_error *error) {
  ensemble->share = amsa_share_of(settings, world->size, world->rank);
  double bytes = amsa_memory_for_trials(settings, &ensemble->share);
  AMSA_TRY(amsa_memory_check(world, bytes, settings, error));
  amsa_comm_split(&ensemble->comm, world, ensemble->share.group);
  int code = ensemble->share.count ? open_trials(ensemble, settings, error) : AMSA_OK;
  return amsa_comm_agree(world, code, error);
}

void amsa_ensemble_close(amsa_ensemble *ensemble) {
  for (int64_t i = 0; i < ensemble->opened; i++) amsa_trial_close(&ensemble->trials[i]);
  amsa_model_close(&ensemble->model);
  amsa_comm_close(&ensemble->comm);
  amsa_arena_release(&ensemble->arena);
  *ensemble = (amsa_ensemble){0};
}

int amsa_ensemble_score(amsa_ensemble *ensemble, int64_t i, amsa_budget *budget,
                        amsa_error *error) {
  amsa_trial *trial = &ensemble->trials[i];
  amsa_score *score = &ensemble->records[i].score;
  if (ensemble->scored[i] == trial->iteration) return AMSA_OK;
  if (budget) {
    bool wanted = budget->passes > 0;
    AMSA_TRY(amsa_trial_score(trial, budget, score, error));
    if (score->missing && !wanted) score->missing = "metrics.exploitability is false";
    budget->interrupted = amsa_comm_any(&ensemble->comm, budget->interrupted);
    if (!budget->interrupted) {
      ensemble->scored[i] = trial->iteration;
      return AMSA_OK;
    }
  }
  AMSA_TRY(amsa_trial_score(trial, &(amsa_budget){0}, score, error));
  if (score->missing) score->missing = "the run was saved without scoring this iterate";
  return AMSA_OK;
}

/* ---- Beginning: at the system's own start, from a policy, or from given levels ---- */

static int import_policies(const amsa_trial *trial, int64_t index, const char *source,
                           amsa_error *error) {
  for (int i = 0; i < trial->solution.count; i++)
    if (amsa_is_policy(&trial->solution.item[i]))
      AMSA_TRY(amsa_import_array(source, index, &trial->solution.item[i], NULL, error));
  return AMSA_OK;
}

static int start_from_policy(amsa_trial *trial, int64_t index, const char *source,
                             amsa_error *error) {
  if (!trial->problem->method->adopt_policy)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "the %s system does not begin from a policy; use start.file",
                     trial->problem->system->name);
  AMSA_TRY(amsa_comm_agree(trial->comm, import_policies(trial, index, source, error), error));
  return amsa_trial_adopt_policy(trial, error) ? amsa_error_place(error, "%s", source) : AMSA_OK;
}

static int start_from_levels(amsa_trial *trial, int64_t index, const char *path,
                             amsa_error *error) {
  if (!trial->sa && !trial->problem->method->takes_levels)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s has no levels; use start.policy",
                     trial->problem->method->name);
  return amsa_comm_agree(trial->comm, amsa_import_levels(path, index, &trial->state, error), error);
}

static bool is_stochastic(const char *method) {
  return strcmp(method, "amsa") == 0 || strcmp(method, "msa") == 0;
}

/* Whether `path` is a result whose levels do not mean what the trial's do. For a mean-field game
 * each method but A-MSA's has its own: logits, probabilities or an anchor. */
static bool has_other_levels(const amsa_trial *trial, const char *path) {
  amsa_error ignored = {0};
  amsa_h5_file file;
  if (trial->problem->system != &amsa_mfg_system || amsa_h5_open(&file, path, &ignored))
    return false;
  amsa_arena arena = {0};
  const char *method = NULL;
  if (amsa_h5_kind(&file, "/solution") == H5I_GROUP)
    amsa_h5_text(&file, "/", "method", &arena, &method, &ignored);
  bool other = method && !(is_stochastic(method) && trial->sa);
  amsa_arena_release(&arena);
  amsa_h5_close(&file);
  return other;
}

int amsa_ensemble_start(amsa_ensemble *ensemble, const amsa_settings *settings, amsa_error *error) {
  const char *file = settings->start.file, *source = file ? file : settings->start.policy;
  if (!ensemble->share.count) return AMSA_OK;
  bool by_policy =
      !file || amsa_comm_any(&ensemble->comm, has_other_levels(ensemble->trials, file));
  for (int64_t i = 0; i < ensemble->share.count; i++) {
    amsa_trial *trial = &ensemble->trials[i];
    AMSA_TRY(amsa_trial_start(trial, error));
    if (source && (by_policy ? start_from_policy
                             : start_from_levels)(trial, ensemble->records[i].index, source, error))
      return amsa_error_key(error, file ? "start.file" : "start.policy");
    amsa_trial_restore(trial);
  }
  return AMSA_OK;
}
