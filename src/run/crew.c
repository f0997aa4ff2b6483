#include "run/crew.h"

#include "model/declarations.h"
#include "run/memory.h"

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
  return is_amsas ? AMSA_OK : amsa_declarations_test(model, error);
}

static int open_trials(amsa_crew *crew, const amsa_settings *settings, amsa_error *error) {
  const amsa_problem *problem = &settings->problem;
  int64_t count = crew->share.count;
  crew->trials = AMSA_NEW(&crew->arena, amsa_trial, count);
  crew->records = AMSA_NEW(&crew->arena, amsa_record, count);
  crew->scored = AMSA_NEW(&crew->arena, int64_t, count);
  AMSA_TRY(amsa_comm_agree(&crew->comm, amsa_arena_check(&crew->arena, error), error));
  crew->has_model = problem->game != NULL;
  if (crew->has_model) {
    int code = amsa_problem_open_model(problem, &crew->comm, &crew->model, error);
    AMSA_TRY(amsa_comm_agree(&crew->comm, code, error));
    AMSA_TRY(amsa_vet_game(&crew->model, settings, error));
  }
  while (crew->opened < count) {
    int64_t i = crew->opened++, index = crew->share.first + i;
    AMSA_TRY(amsa_trial_open(&crew->trials[i], problem, crew->has_model ? &crew->model : NULL,
                             &crew->comm, index, error));
    int code = amsa_record_open(&crew->records[i], &crew->trials[i], index, settings->output.record,
                                error);
    AMSA_TRY(amsa_comm_agree(&crew->comm, code, error));
    crew->records[i].status = AMSA_RUNNING;
    crew->scored[i] = -1;
  }
  return AMSA_OK;
}

int amsa_crew_open(amsa_crew *crew, const amsa_settings *settings, const amsa_comm *world,
                   amsa_error *error) {
  crew->share = amsa_share_of(settings, world->size, world->rank);
  double bytes = amsa_memory_for_trials(settings, &crew->share);
  AMSA_TRY(amsa_memory_check(world, bytes, settings, error));
  amsa_comm_split(&crew->comm, world, crew->share.group);
  int code = crew->share.count ? open_trials(crew, settings, error) : AMSA_OK;
  return amsa_comm_agree(world, code, error);
}

void amsa_crew_close(amsa_crew *crew) {
  for (int64_t i = 0; i < crew->opened; i++) amsa_trial_close(&crew->trials[i]);
  if (crew->has_model) amsa_model_close(&crew->model);
  amsa_comm_close(&crew->comm);
  amsa_arena_release(&crew->arena);
  *crew = (amsa_crew){0};
}

int amsa_crew_score(amsa_crew *crew, int64_t i, amsa_budget *budget, amsa_error *error) {
  amsa_trial *trial = &crew->trials[i];
  amsa_score *score = &crew->records[i].score;
  if (crew->scored[i] == trial->iteration) return AMSA_OK;
  if (budget) {
    bool wanted = budget->passes > 0;
    AMSA_TRY(amsa_trial_score(trial, budget, score, error));
    if (score->missing && !wanted) score->missing = "metrics.exploitability is false";
    budget->interrupted = amsa_comm_any(&crew->comm, budget->interrupted);
    if (!budget->interrupted) {
      crew->scored[i] = trial->iteration;
      return AMSA_OK;
    }
  }
  AMSA_TRY(amsa_trial_score(trial, &(amsa_budget){0}, score, error));
  if (score->missing) score->missing = "the run was saved without scoring this iterate";
  return AMSA_OK;
}
