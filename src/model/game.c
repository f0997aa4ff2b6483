#include "model/game.h"

#include "base/error.h"
#include "parallel/space.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

const amsa_option amsa_game_term_options[] = {
    {"criterion", AMSA_CHOICE, offsetof(amsa_game_terms, criterion), NULL,
     "average|discounted|finite", "What agents maximise; by default the game's own"},
    {"discount", AMSA_REAL, offsetof(amsa_game_terms, discount), NULL, "[0,1]",
     "By default the game's own; under another criterion than its own, 0.9 or (finite) 1"},
    {"horizon", AMSA_INTEGER, offsetof(amsa_game_terms, horizon), NULL, "[1,1000000]",
     "Decision steps of a finite game"},
    {"initial", AMSA_REALS, offsetof(amsa_game_terms, initial), NULL, "[0,1]",
     "Initial distribution over the states, or one for each population; or a stationary result"},
    {"terminal_value", AMSA_REALS, offsetof(amsa_game_terms, terminal_value), NULL,
     "[-1e100,1e100]",
     "Likewise, the values after the last step, in place of the game's terminal reward"},
    {"state_axes", AMSA_TEXT, offsetof(amsa_game_terms, state_axes), NULL, NULL,
     "Names for the axes of the game's grid, such as income,assets; results then load in that "
     "shape"},
    {0}};

const char *const amsa_game_kind_names[] = {"mfg", "mdp", "zero_sum", "markov_game", NULL};

void amsa_game_count_players(amsa_game_info *info) {
  if (info->kind == AMSA_MARKOV_GAME) return;
  info->players = 0;
  info->player_actions[info->players++] = info->actions;
  if (info->kind == AMSA_ZERO_SUM) info->player_actions[info->players++] = info->actions2;
}

/* As a double, which cannot overflow before the limits are checked. */
static double joint_actions(const amsa_game_info *info) {
  double width = 1;
  for (int p = 0; p < info->players; p++) width *= info->player_actions[p];
  return width;
}

int amsa_game_width(const amsa_game_info *info) { return (int)joint_actions(info); }

int amsa_player_action(const amsa_game_info *info, int player, int joint) {
  for (int p = info->players - 1; p > player; p--) joint /= info->player_actions[p];
  return joint % info->player_actions[player];
}

amsa_player_name amsa_name_for_player(const amsa_game_info *info, const char *stem, int player) {
  amsa_player_name name;
  snprintf(name.text, sizeof name.text, info->players > 1 ? "%s%d" : "%s", stem, player + 1);
  return name;
}

static int check_calls(const amsa_game *calls, amsa_error *error) {
  bool pays = calls->reward || calls->state_reward || calls->choice_reward;
  const char *missing = !calls->setup                        ? "`setup`"
                        : !pays                              ? "`reward` or `state_reward`"
                        : !calls->transition && !calls->step ? "`transition` or `step`"
                                                             : NULL;
  if (!missing) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "game %s: its descriptor needs %s", calls->name, missing);
}

static int check_kind(const amsa_game_instance *game, amsa_error *error) {
  const amsa_game_info *info = &game->info;
  unsigned sees = info->reward_sees | info->state_reward_sees | info->transition_sees;
  const char *fault = NULL;
  if ((unsigned)info->kind > AMSA_MARKOV_GAME || (unsigned)info->criterion > AMSA_FINITE ||
      (unsigned)info->aggregation > AMSA_WHOLE_DISTRIBUTION)
    fault = "its kind, criterion or aggregation is none of those in amsa/game.h";
  else if (info->kind != AMSA_MFG && (sees & (AMSA_SEES_DENSITY | AMSA_SEES_AGGREGATES)))
    fault = "it sees the population, so its kind must be AMSA_MFG";
  else if (info->players == 1 && info->actions2 > 1)
    fault = "it has actions2, so its kind must be AMSA_ZERO_SUM";
  else if (info->kind == AMSA_MARKOV_GAME &&
           (info->players < 2 || info->players > AMSA_MAX_PLAYERS))
    fault = "its `setup` must set from 2 to 20 players, and their player_actions";
  else if (info->kind != AMSA_MARKOV_GAME && info->discounts)
    fault = "it has discounts by player, so its kind must be AMSA_MARKOV_GAME";
  return fault ? amsa_fail(error, AMSA_BAD_INPUT, "game %s: %s", game->calls.name, fault) : AMSA_OK;
}

static int check_size(const char *what, double size, double least, double most, amsa_error *error) {
  if (size >= least && size <= most) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "game: it has %.15g %s; amsa takes from %.15g to %.15g",
                   size, what, least, most);
}

static int resolve_sizes(amsa_game_instance *game, amsa_error *error) {
  amsa_game_info *info = &game->info;
  if (!info->populations) info->populations = 1;
  if (!info->successors) info->successors = info->states;
  if (!(info->mean_successors > 0)) info->mean_successors = (double)info->successors;
  bool whole = info->aggregation == AMSA_WHOLE_DISTRIBUTION;
  double nodes = (double)info->states * info->populations;
  bool pairs = info->aggregation == AMSA_BY_ACTION && !info->aggregates && !game->calls.aggregate;
  double aggregates = whole ? nodes : pairs ? nodes * info->actions : info->aggregates;
  AMSA_TRY(check_size("populations", info->populations, 1,
                      info->kind == AMSA_MFG ? AMSA_MAX_POPULATIONS : 1, error));
  AMSA_TRY(check_size("states", nodes, 1, AMSA_MAX_STATES, error));
  for (int p = 0; p < info->players; p++)
    AMSA_TRY(check_size("actions", info->player_actions[p], 1, AMSA_MAX_ACTIONS, error));
  AMSA_TRY(check_size("joint actions", joint_actions(info), 1, AMSA_MAX_ACTIONS, error));
  AMSA_TRY(check_size("successors in a row", (double)info->successors, 1, AMSA_MAX_STATES, error));
  AMSA_TRY(check_size("aggregates", aggregates, 0, AMSA_MAX_AGGREGATES, error));
  AMSA_TRY(check_size("features", info->features, 0, AMSA_MAX_AGGREGATES, error));
  info->aggregates = (int)aggregates;
  if (info->aggregates && !whole && !pairs && !game->calls.aggregate)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game %s: it has aggregates, so its descriptor needs `aggregate`",
                     game->calls.name);
  double cells = 1;
  for (int i = 0; i < 4 && info->grid[i]; i++) cells *= (double)info->grid[i];
  if (info->grid[0] && cells != (double)info->states)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game: its grid has %.15g cells, but it has %" PRId64 " states", cells,
                     info->states);
  return AMSA_OK;
}

static int resolve_discounts(amsa_game_instance *game, amsa_error *error) {
  amsa_game_info *info = &game->info;
  if (!isnan(game->terms.discount)) info->discounts = NULL;
  for (int p = 0; info->discounts && p < info->players; p++) {
    if (!(info->discounts[p] >= 0 && info->discounts[p] <= 1))
      return amsa_fail(error, AMSA_BAD_INPUT, "game %s: player %d's discount %g is outside [0,1]",
                       game->calls.name, p + 1, info->discounts[p]);
    info->discount = fmax(p ? info->discount : 0, info->discounts[p]);
  }
  return AMSA_OK;
}

static int check_outputs(const amsa_game_instance *game, amsa_error *error) {
  const amsa_game_info *info = &game->info;
  AMSA_TRY(check_size("outputs", info->outputs, 0, AMSA_MAX_AGGREGATES, error));
  bool named = true;
  for (int k = 0; k < info->outputs; k++) named &= info->output_names && info->output_names[k];
  const char *missing = !game->calls.outputs ? "`outputs` in its descriptor"
                        : !named             ? "a name for each in `output_names`"
                        : !info->aggregates  ? "aggregates"
                                             : NULL;
  if (!info->outputs || !missing) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "game %s: it has outputs, so it needs %s",
                   game->calls.name, missing);
}

static int resolve_criterion(amsa_game_instance *game, amsa_error *error) {
  amsa_game_info *info = &game->info;
  amsa_game_terms *terms = &game->terms;
  if (!info->criterion) info->criterion = AMSA_DISCOUNTED;
  bool finite = info->criterion == AMSA_FINITE, average = info->criterion == AMSA_AVERAGE;
  if (finite && info->horizon < 1)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.horizon: a finite game needs one, such as game.horizon=10");
  if (finite) AMSA_TRY(check_size("steps", (double)info->horizon, 1, AMSA_MAX_HORIZON, error));
  if (!finite && terms->horizon != AMSA_UNSET)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.horizon: it applies only with game.criterion=finite");
  if (!finite &&
      ((info->reward_sees | info->state_reward_sees | info->transition_sees) & AMSA_SEES_TIME))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.criterion: this game depends on time, so it must be finite");
  if (average && !isnan(terms->discount))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.discount: the average reward has none; set game.criterion=discounted");
  if (average || isnan(info->discount)) info->discount = finite || average ? 1 : 0.9;
  bool may_be_one = finite || average || info->kind != AMSA_MFG;
  if (!(info->discount >= 0 && (info->discount < 1 || (info->discount == 1 && may_be_one))))
    return amsa_fail(error, AMSA_BAD_INPUT, "game.discount: %g is outside [0,1%s", info->discount,
                     may_be_one ? "]" : "); for no discounting set game.criterion=average");
  if (!finite) info->horizon = 0;
  terms->criterion = (int)info->criterion - 1;
  terms->discount = average || info->discounts ? NAN : info->discount;
  terms->horizon = finite ? info->horizon : AMSA_UNSET;
  return AMSA_OK;
}

static int check_by_state(const char *key, amsa_reals list, const amsa_game_info *info,
                          amsa_error *error) {
  int64_t count = list.count, states = info->states;
  if (count == 0 || count == states || count == states * info->populations) return AMSA_OK;
  amsa_fail(error, AMSA_BAD_INPUT,
            "it has %" PRId64 " entries, but the game has %" PRId64 " states", count, states);
  return amsa_error_key(error, key);
}

/* The model writes game.terminal_value over this. */
static void no_reward(const void *data, const amsa_field *field, int64_t first, int count,
                      double *reward) {
  (void)data, (void)field, (void)first, (void)count, (void)reward;
}

static int resolve_terminal_value(amsa_game_instance *game, amsa_error *error) {
  if (!game->info.horizon)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.terminal_value: it applies only with game.criterion=finite");
  if (game->info.kind == AMSA_MARKOV_GAME)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.terminal_value: a general-sum game takes none, as each player has "
                     "values of their own");
  game->calls.terminal_reward = no_reward;
  return check_by_state("game.terminal_value", game->terms.terminal_value, &game->info, error);
}

int amsa_game_open(amsa_game_instance *game, amsa_error *error) {
  const amsa_game *calls = &game->calls;
  const amsa_game_terms *terms = &game->terms;
  AMSA_TRY(check_calls(calls, error));
  amsa_game_info *info = &game->info;
  *info = (amsa_game_info){.kind = calls->kind, .discount = terms->discount};
  info->criterion =
      terms->criterion < 0 ? calls->criterion : (amsa_criterion)(terms->criterion + 1);
  info->horizon = terms->horizon == AMSA_UNSET ? calls->horizon : terms->horizon;
  bool own_criterion = info->criterion == calls->criterion ||
                       (!calls->criterion && info->criterion == AMSA_DISCOUNTED);
  /* Stationary values go on from the horizon, and so does their discount. */
  bool continued = terms->terminal_value.count || terms->terminal_file;
  if (continued && terms->criterion < 0) info->criterion = AMSA_FINITE;
  if (isnan(info->discount) && (own_criterion || continued) && calls->discount != 0)
    info->discount = calls->discount;
  AMSA_TRY(calls->setup(game->data, info, error));
  AMSA_TRY(amsa_game_resolve_choice(game, error));
  amsa_game_count_players(info);
  AMSA_TRY(check_kind(game, error));
  AMSA_TRY(resolve_sizes(game, error));
  AMSA_TRY(resolve_discounts(game, error));
  AMSA_TRY(amsa_game_name_axes(game, error));
  AMSA_TRY(resolve_criterion(game, error));
  AMSA_TRY(check_outputs(game, error));
  if (continued) AMSA_TRY(resolve_terminal_value(game, error));
  return check_by_state("game.initial", terms->initial, info, error);
}

void amsa_game_close(amsa_game_instance *game) {
  if (game->calls.release && game->data) game->calls.release(game->data);
  game->data = NULL;
}
