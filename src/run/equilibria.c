/* The distinct equilibria that the trials of a general-sum game found. */
#include "run/run.h"
#include "solver/verdict.h"

#include <math.h>
#include <string.h>

enum { MOST_NAMED = 8 }; /* of a player's actions, in a summary */

/* Gives every rank a trial's policies, one after the other. */
static int gather_policies(amsa_run *run, int64_t trial, double *policies, amsa_error *error) {
  const amsa_game_info *info = &run->settings.game.info;
  for (int i = 0; i < info->players; i++) {
    const amsa_solution *found = NULL;
    AMSA_TRY(
        amsa_run_solution(run, amsa_name_for_player(info, "policy", i).text, trial, &found, error));
    memcpy(policies, found->values, (size_t)found->count * sizeof *policies);
    policies += found->count;
  }
  return AMSA_OK;
}

static const char *label_of(amsa_run *run, amsa_axis axis, int64_t index, const char *noun,
                            int64_t number) {
  const char *label = amsa_run_label(run, axis, index);
  return label && *label ? label
                         : amsa_arena_print(&run->arena, "%s %lld", noun, (long long)number);
}

/* "Opera 0.6, Football 0.4" */
static const char *describe_play(amsa_run *run, int player, const double *policy) {
  const char *text = "";
  for (int a = 0, named = 0; text && a < run->settings.game.info.player_actions[player]; a++) {
    if (!(policy[a] > 1e-9)) continue;
    if (named == MOST_NAMED) return amsa_arena_print(&run->arena, "%s, ...", text);
    const char *label = label_of(run, amsa_player_axis(player), a, "action", a);
    text = amsa_arena_print(&run->arena, "%s%s%s: %.6g", text, named++ ? ", " : "",
                            label ? label : "", policy[a]);
  }
  return text;
}

static int describe(amsa_run *run, int64_t trial, const double *policies, amsa_equilibrium *found,
                    amsa_error *error) {
  const amsa_game_info *info = &run->settings.game.info;
  const amsa_solution *returns = NULL;
  AMSA_TRY(amsa_run_solution(run, "return", trial, &returns, error));
  amsa_player_outcome *player = AMSA_NEW(&run->arena, amsa_player_outcome, info->players);
  *found = (amsa_equilibrium){.trial = trial, .player = player};
  for (int i = 0; player && i < info->players; policies += info->player_actions[i++]) {
    player[i].label = label_of(run, AMSA_AXIS_PLAYER, i, "player", i + 1);
    player[i].value = returns->values[i];
    if (info->states == 1 && info->horizon <= 1) player[i].play = describe_play(run, i, policies);
  }
  return AMSA_OK;
}

static bool is_equilibrium(const amsa_run *run, int64_t trial) {
  const amsa_problem *problem = &run->settings.problem;
  return run->outcomes[trial].metric[problem->outline.metrics - 1] <= amsa_acceptable_gap(problem);
}

/* `kept` has the policies of the equilibria so far, and then those of the trial at hand. */
static int list(amsa_run *run, amsa_equilibrium *found, amsa_arena *scratch, amsa_error *error) {
  const amsa_game_info *info = &run->settings.game.info;
  double *kept = NULL, alike = run->settings.problem.sampling.type->exact ? 1e-6 : 0.05;
  int64_t size = 0, *count = &run->summary.equilibria;
  for (int i = 0; i < info->players; i++)
    size += info->states * (info->horizon ? info->horizon : 1) * info->player_actions[i];
  for (int64_t trial = 0; trial < run->settings.trials; trial++) {
    if (!is_equilibrium(run, trial)) continue;
    kept = amsa_arena_grow(scratch, kept, (*count + 1) * size, sizeof *kept);
    AMSA_TRY(amsa_comm_agree(&run->world, amsa_arena_check(scratch, error), error));
    double *own = kept + *count * size;
    AMSA_TRY(gather_policies(run, trial, own, error));
    int64_t same = 0;
    for (int64_t at = 0; at < size;)
      if (fabs(kept[same * size + at] - own[at]) > alike)
        same++, at = 0;
      else
        at++;
    if (same == *count) AMSA_TRY(describe(run, trial, own, &found[(*count)++], error));
    found[same].trials++;
  }
  return AMSA_OK;
}

int amsa_run_list_equilibria(amsa_run *run, amsa_error *error) {
  const amsa_game_info *info = &run->settings.game.info;
  if (!run->settings.problem.game || info->kind != AMSA_MARKOV_GAME) return AMSA_OK;
  amsa_equilibrium *found = AMSA_NEW(&run->arena, amsa_equilibrium, run->settings.trials);
  AMSA_TRY(amsa_comm_agree(&run->world, amsa_arena_check(&run->arena, error), error));
  run->summary.players = info->players;
  run->summary.equilibrium = found;
  amsa_arena scratch = {0};
  int code = list(run, found, &scratch, error);
  amsa_arena_release(&scratch);
  return code;
}
