/* Rewards in the layout of tables, checked. A `reward` that sees nothing is tabulated once. */
#include "model/model.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const double largest_reward = 1e100; /* so that squares of values stay finite */

typedef void reward_call(const void *, const amsa_field *, int64_t, int, double *);

static double checked(amsa_model *model, const amsa_crowd *crowd, int64_t node, int action,
                      double reward) {
  if (fabs(reward) <= largest_reward) return reward;
  const char *hint = "";
  if (isfinite(reward))
    hint = "; amsa takes sizes up to 1e100, so make the action illegal or rescale the rewards";
  if (reward == -INFINITY && action >= 0) hint = "; to bar an action, give `legal`";
  if (isnan(reward) && !crowd->density)
    hint = " (does it read a field that reward_sees leaves out?)";
  amsa_model_fault(model, node, action, "the reward at time %" PRId64 " is %g%s", crowd->time,
                   reward, hint);
  return 0;
}

static void call(const amsa_model *model, reward_call *function, const amsa_crowd *crowd,
                 int64_t node, int count, double *out) {
  amsa_field field = amsa_model_field(model, crowd, node);
  function(model->game->data, &field, amsa_node_state(&model->space, node), count, out);
}

/* A reward for each lane of a tile. */
AMSA_INLINE void call_for_states(amsa_model *model, reward_call *function, const amsa_crowd *crowd,
                                 int64_t tile, double *out) {
  amsa_lanes_clear(out);
  if (!function) return;
  call(model, function, crowd, tile * AMSA_LANES, amsa_tile_lanes(&model->space, tile), out);
  int64_t bad = 0;
  for (int l = 0; l < AMSA_LANES; l++) bad |= !(fabs(out[l]) <= largest_reward);
  for (int l = 0; bad && l < AMSA_LANES; l++)
    out[l] = checked(model, crowd, tile * AMSA_LANES + l, -1, out[l]);
}

static void call_for_actions(amsa_model *model, const amsa_crowd *crowd, int64_t tile,
                             double *reward) {
  int64_t actions = model->actions;
  int lanes = amsa_tile_lanes(&model->space, tile);
  const double *barred = amsa_tile_barred(model, tile), *written = model->written_rewards;
  memset(model->written_rewards, 0, (size_t)(lanes * actions) * sizeof *written);
  amsa_field field = amsa_model_field(model, crowd, tile * AMSA_LANES);
  field.unchanged = tile > 0 && tile == model->next_tile;
  model->next_tile = tile + 1;
  model->game->calls.reward(model->game->data, &field, amsa_tile_state(&model->space, tile), lanes,
                            model->written_rewards);
  for (int64_t a = 0, row = 0; a < actions; a++)
    for (int l = 0; l < AMSA_LANES; l++, row++) {
      bool paid = l < lanes && !(barred && barred[row] != 0);
      reward[row] =
          paid ? checked(model, crowd, tile * AMSA_LANES + l, (int)a, written[l * actions + a]) : 0;
    }
}

/* Holds `rows` rewards of a tile within the bounds. The padding stays 0. */
static void clip(const amsa_model *model, int64_t tile, int64_t rows, double low, double high,
                 double *reward) {
  int lanes = amsa_tile_lanes(&model->space, tile);
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < lanes; l++) reward[row + l] = fmin(fmax(reward[row + l], low), high);
}

AMSA_VECTORISED(, amsa_model_tile_rewards,
                (amsa_model * model, const amsa_crowd *crowd, int64_t tile, double *reward),
                (model, crowd, tile, reward)) {
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  const double *barred = amsa_tile_barred(model, tile), *by_action = NULL;
  double by_state[AMSA_LANES];
  call_for_states(model, model->game->calls.state_reward, crowd, tile, by_state);
  if (model->fixed_rewards) {
    by_action = model->fixed_rewards + tile * rows;
  } else if (model->game->calls.reward) {
    call_for_actions(model, crowd, tile, reward);
    by_action = reward;
  }
  for (int64_t row = 0; row < rows; row += AMSA_LANES) {
    amsa_quad sum[AMSA_QUADS];
    AMSA_EACH_QUAD(k) sum[k] = amsa_quads(by_state)[k];
    if (by_action)
      AMSA_EACH_QUAD(k) sum[k] += amsa_read_quads(by_action + row)[k];
    amsa_quads_store(sum, reward + row);
  }
  for (int64_t i = 0; model->toll && i < rows; i++)
    reward[i] -= model->toll[crowd->time * model->table + tile * rows + i];
  if (model->clip) clip(model, tile, rows, model->clip->low, model->clip->high, reward);
  for (int64_t i = 0; barred && i < rows; i++) reward[i] = barred[i] == 0 ? reward[i] : 0;
}

void amsa_model_node_rewards(amsa_model *model, const amsa_crowd *crowd, int64_t node,
                             double *reward) {
  const amsa_game *calls = &model->game->calls;
  const double *fixed = model->fixed_rewards;
  int64_t at = amsa_table_at(node, model->actions);
  double by_state = 0;
  if (calls->state_reward) call(model, calls->state_reward, crowd, node, 1, &by_state);
  by_state = checked(model, crowd, node, -1, by_state);
  int64_t actions = model->actions;
  if (fixed) {
    for (int64_t a = 0; a < actions; a++) reward[a] = by_state + fixed[at + a * AMSA_LANES];
  } else if (calls->reward) {
    memset(reward, 0, (size_t)actions * sizeof *reward);
    call(model, calls->reward, crowd, node, 1, reward);
    for (int a = 0; a < actions; a++)
      if (amsa_model_legal(model, node, a))
        reward[a] = by_state + checked(model, crowd, node, a, reward[a]);
  } else {
    for (int64_t a = 0; a < actions; a++) reward[a] = by_state;
  }
  for (int a = 0; model->barred && a < actions; a++)
    if (!amsa_model_legal(model, node, a)) reward[a] = 0;
}

void amsa_model_rewards(amsa_model *model, const amsa_crowd *crowd, double *table) {
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    amsa_model_tile_rewards(model, crowd, tile, table + tile * model->actions * AMSA_LANES);
}

void amsa_model_state_rewards(amsa_model *model, const amsa_crowd *crowd, double *vector) {
  for (int64_t tile = 0; tile < model->space.tiles; tile++, vector += AMSA_LANES) {
    call_for_states(model, model->game->calls.state_reward, crowd, tile, vector);
    if (model->clip) clip(model, tile, AMSA_LANES, model->clip->low, model->clip->high, vector);
  }
}

void amsa_model_tile_terminal_rewards(amsa_model *model, const amsa_crowd *crowd, int64_t tile,
                                      double *reward) {
  const amsa_clip *bounds = model->clip;
  const amsa_reals *given = &model->game->terms.terminal_value;
  const amsa_space *space = &model->space;
  call_for_states(model, model->game->calls.terminal_reward, crowd, tile, reward);
  for (int l = 0; given->count && l < amsa_tile_lanes(space, tile); l++) {
    int64_t state =
        amsa_tile_population(space, tile) * space->states + amsa_tile_state(space, tile);
    reward[l] =
        checked(model, crowd, tile * AMSA_LANES + l, -1, given->values[(state + l) % given->count]);
  }
  if (bounds) clip(model, tile, AMSA_LANES, bounds->terminal_low, bounds->terminal_high, reward);
}

void amsa_model_terminal_rewards(amsa_model *model, const amsa_crowd *crowd, double *vector) {
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    amsa_model_tile_terminal_rewards(model, crowd, tile, vector + tile * AMSA_LANES);
}

int amsa_rewards_open(amsa_model *model, const amsa_crowd *start, amsa_error *error) {
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  int payees = model->info->kind == AMSA_MARKOV_GAME ? model->info->players : 1;
  bool tabulate = model->game->calls.reward && !model->info->reward_sees && payees == 1;
  double *tried = AMSA_NEW(&model->arena, double, rows);
  model->written_rewards = AMSA_NEW(&model->arena, double, rows);
  if (tabulate) model->fixed_rewards = AMSA_NEW(&model->arena, double, model->table);
  AMSA_TRY(amsa_arena_check(&model->arena, error));
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    AMSA_TRY(amsa_model_poll(model, error));
    if (tabulate)
      call_for_actions(model, &(amsa_crowd){0}, tile, model->fixed_rewards + tile * rows);
    for (int i = payees - 1; i >= 0; i--) {
      model->player = i;
      amsa_model_tile_rewards(model, start, tile, tried);
    }
    double best[AMSA_LANES];
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile), tried, best);
    model->largest_reward = fmax(model->largest_reward, amsa_largest(rows, tried));
    model->largest_best_reward = fmax(model->largest_best_reward, amsa_largest(AMSA_LANES, best));
  }
  return AMSA_OK;
}
