/* Asking the game about a block's nodes, and checking what it answers. */
#include "model/model.h"

#include "base/elementary.h"

#include <inttypes.h>
#include <stdio.h>

static const double sum_tolerance = 1e-9;
static const double rounding = 1e-12; /* a probability this far below 0 is taken as 0 */

amsa_array amsa_model_vectors(const amsa_model *model, const char *name, double *data) {
  return amsa_array_tiled(name, data, &model->space, model->info->horizon);
}

amsa_array amsa_model_tables(const amsa_model *model, const char *name, double *data) {
  return amsa_array_widen(amsa_model_vectors(model, name, data), "action", model->actions);
}

amsa_field amsa_model_field(const amsa_model *model, const amsa_crowd *crowd, int64_t node) {
  int population = amsa_node_population(&model->space, node);
  const double *all =
      crowd->density ? crowd->density + node - population * AMSA_LANES : model->unseen;
  return (amsa_field){.time = crowd->time,
                      .population = population,
                      .aggregates = crowd->aggregates ? crowd->aggregates : model->unseen,
                      .density = all + population * AMSA_LANES,
                      .densities = all,
                      .stride = AMSA_LANES,
                      .player = model->player};
}

void amsa_model_fault(amsa_model *model, int64_t node, int action, const char *format, ...) {
  if (model->fault.code) return;
  const amsa_game_info *info = model->info;
  char actions[16 * AMSA_MAX_PLAYERS] = "", population[32] = "";
  va_list arguments;
  va_start(arguments, format);
  amsa_fail_list(&model->fault, AMSA_BAD_INPUT, format, arguments);
  va_end(arguments);
  const char *noun = info->players > 1 ? ", actions" : ", action";
  for (int p = 0, used = 0; action >= 0 && p < info->players; p++)
    used += snprintf(actions + used, sizeof actions - (size_t)used, "%s %d", p ? " and" : noun,
                     amsa_player_action(info, p, action));
  if (info->populations > 1)
    snprintf(population, sizeof population, "population %d, ",
             amsa_node_population(&model->space, node));
  amsa_error_place(&model->fault, "game %s: %sstate %" PRId64 "%s", model->game->calls.name,
                   population, amsa_node_state(&model->space, node), actions);
}

int amsa_model_agree(const amsa_model *model, int code, amsa_error *error) {
  if (!code && model->fault.code) code = amsa_error_copy(error, &model->fault);
  return amsa_comm_agree(model->space.comm, code, error);
}

int amsa_model_poll(const amsa_model *model, amsa_error *error) {
  const amsa_game_instance *game = model->game;
  if (!game->abandons || !game->abandons(game->context)) return AMSA_OK;
  return amsa_fail(error, AMSA_ABANDONED, "the set-up was given up");
}

/* Quick, for every row: all is well if no sign bit is set and the sum is 1. */
static bool is_plainly_sound(int count, int64_t states, const int64_t *next,
                             const double *probability) {
  uint64_t signs = 0, last = (uint64_t)states - 1;
  for (int i = 0; i < count; i++)
    signs |= (uint64_t)next[i] | (last - (uint64_t)next[i]) | amsa_bits_of(probability[i]);
  typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
  pair sum = {count % 2 ? probability[count - 1] : 0, 0};
  for (int i = 0; i < count / 2; i++) sum += ((const pair *)probability)[i];
  return signs >> 63 == 0 && fabs(sum[0] + sum[1] - 1) <= sum_tolerance;
}

static bool is_sound(int count, int64_t states, const int64_t *next, double *probability) {
  if (is_plainly_sound(count, states, next, probability)) return true;
  for (int i = 0; i < count; i++)
    if (probability[i] <= 0 && probability[i] >= -rounding) probability[i] = 0;
  return is_plainly_sound(count, states, next, probability);
}

/* A simulator without `successors` may reach every state. */
static bool fits(const amsa_model *model, int count) {
  return count >= 1 &&
         (count <= model->info->successors || (model->simulator && !model->game->calls.successors));
}

static void explain_row(amsa_model *model, const amsa_crowd *crowd, int64_t node, int action,
                        int count) {
  if (!fits(model, count)) {
    amsa_model_fault(model, node, action, "it has %d successors, not from 1 to %" PRId64, count,
                     model->info->successors);
    return;
  }
  const char *when = model->moving ? " in a mean field that the run reached" : "";
  double sum = 0;
  for (int i = 0; i < count; i++) {
    int64_t next = model->row_next[i];
    double probability = model->row_probability[i];
    if (next < 0 || next >= model->info->states)
      amsa_model_fault(model, node, action, "its successor %" PRId64 " is not a state", next);
    if (!(probability >= 0))
      amsa_model_fault(model, node, action, "the probability of successor %" PRId64 " is %g%s",
                       next, probability,
                       isnan(probability) && !crowd->density
                           ? " (does it read a field that transition_sees leaves out?)"
                           : when);
    sum += probability;
  }
  amsa_model_fault(model, node, action, "its transition probabilities sum to %.12g, not 1%s", sum,
                   when);
}

static int list_successors(amsa_model *model, int64_t state, int population, int action) {
  const amsa_game_instance *game = model->game;
  int count = (int)model->info->states;
  if (game->calls.successors) {
    count = game->calls.successors(game->data, state, population, action, model->row_next);
    if (count > model->info->successors) return count;
  } else {
    for (int i = 0; i < count; i++) model->row_next[i] = i;
  }
  for (int i = 0; i < count; i++) model->row_probability[i] = i == 0;
  return count;
}

int amsa_model_row(amsa_model *model, const amsa_crowd *crowd, int64_t node, int action) {
  static const amsa_crowd nobody = {0};
  const amsa_game_instance *game = model->game;
  if (!model->moving) crowd = &nobody;
  amsa_field field = amsa_model_field(model, crowd, node);
  field.unchanged = model->held_rows && model->held_rows++ > 1;
  int64_t state = amsa_node_state(&model->space, node);
  int count = model->simulator ? list_successors(model, state, field.population, action)
                               : game->calls.transition(model->row_data, &field, state, action,
                                                        model->row_next, model->row_probability);
  if (fits(model, count) &&
      is_sound(count, model->info->states, model->row_next, model->row_probability))
    return count;
  explain_row(model, crowd, node, action, count);
  model->row_next[0] = state;
  model->row_probability[0] = 1;
  return 1;
}

void amsa_model_fault_changed_row(amsa_model *model, int64_t node, int action) {
  amsa_model_fault(model, node, action,
                   "its list of successors changed with the field; always list all, with "
                   "probability 0 if need be");
}

void amsa_model_step(amsa_model *model, const amsa_crowd *crowd, int count, const uint32_t *node,
                     const int *action, uint64_t *random, int64_t *next) {
  if (count == 0) return;
  int64_t state[AMSA_WHOLE_BATCH];
  for (int i = 0; i < count; i++) state[i] = amsa_node_state(&model->space, node[i]);
  amsa_field field = amsa_model_field(model, crowd, node[0]);
  field.densities = model->unseen;
  if (crowd->density && (model->info->transition_sees & AMSA_SEES_DENSITY)) {
    field.densities = model->batch_densities;
    for (int p = 0; p < model->space.populations; p++)
      for (int i = 0; i < count; i++)
        model->batch_densities[p * model->batch + i] =
            crowd->density[(int64_t)node[i] + (p - field.population) * AMSA_LANES];
  }
  field.stride = model->batch;
  field.density = field.densities + field.population * field.stride;
  model->game->calls.step(model->game->data, &field, count, state, action, random, next);
  for (int i = 0; i < count; i++) {
    if (next[i] >= 0 && next[i] < model->info->states) continue;
    amsa_model_fault(model, node[i], action[i], "`step` gave %" PRId64 ", which is not a state",
                     next[i]);
    next[i] = state[i];
  }
}
