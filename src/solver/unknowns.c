#include "solver/unknowns.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

void amsa_unknowns_assign(const amsa_unknowns *unknowns, const double *values,
                          amsa_game_instance *game) {
  for (int i = 0; i < unknowns->count; i++) {
    const amsa_option *option = unknowns->option[i];
    void *field = option ? (char *)game->data + option->offset : (void *)&game->terms.discount;
    if (option && option->type == AMSA_REALS)
      *(amsa_reals *)field = (amsa_reals){&values[i], 1, 0};
    else
      *(double *)field = values[i];
  }
}

const char *amsa_unknowns_print(const amsa_unknowns *unknowns, const double *values,
                                char text[AMSA_VALUES_TEXT]) {
  text[0] = 0;
  for (int i = 0; i < unknowns->count; i++)
    snprintf(text + strlen(text), AMSA_VALUES_TEXT - strlen(text), "%s%s = %.9g", i ? ", " : "",
             unknowns->key[i], values[i]);
  return text;
}

static int blame_values(const amsa_unknowns *unknowns, const double *values, amsa_error *error) {
  char text[AMSA_VALUES_TEXT];
  return amsa_error_place(error, "unknowns: at %s", amsa_unknowns_print(unknowns, values, text));
}

int amsa_unknowns_open_game(const amsa_unknowns *unknowns, const double *values,
                            amsa_game_instance *game, amsa_arena *arena, amsa_error *error) {
  size_t size = unknowns->unopened.calls.data_size;
  *game = unknowns->unopened;
  game->data = amsa_arena_take(arena, 1, size);
  if (!game->data) return amsa_arena_check(arena, error);
  memcpy(game->data, unknowns->unopened.data, size);
  amsa_unknowns_assign(unknowns, values, game);
  return amsa_game_open(game, error) ? blame_values(unknowns, values, error) : AMSA_OK;
}

void amsa_unknowns_find_misses(const amsa_unknowns *unknowns, const amsa_trial *trial,
                               double *miss) {
  const amsa_game_info *info = &trial->problem->game->info;
  int64_t times = info->horizon ? info->horizon : 1;
  for (int i = 0; i < unknowns->count; i++) {
    bool is_output = unknowns->index[i] >= info->aggregates;
    int width = is_output ? info->outputs : info->aggregates;
    const double *values =
        amsa_arrays_find(&trial->solution, is_output ? "outputs" : "aggregates")->data;
    values += unknowns->index[i] - (is_output ? info->aggregates : 0);
    double sum = 0;
    for (int64_t t = 0; t < times; t++) sum += values[t * width];
    miss[i] = sum / (double)times - unknowns->value[i];
  }
}

/* ---- Attempts ---- */

void amsa_attempt_problem(const amsa_problem *search, amsa_problem *problem) {
  *problem = *search;
  problem->unknowns = NULL;
  problem->method = search->attempt_method;
  problem->outline.metrics--; /* target_error */
}

static int check_sizes(const amsa_game_info *now, const amsa_game_info *first, amsa_error *error) {
  if (now->states == first->states && now->actions == first->actions &&
      now->populations == first->populations && now->horizon == first->horizon &&
      now->aggregates == first->aggregates && now->outputs == first->outputs)
    return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "the game has other sizes than at the start");
}

static int check_arrays(const amsa_trial *now, const amsa_trial *first, amsa_error *error) {
  bool same =
      now->state.count == first->state.count && now->solution.count == first->solution.count;
  for (int i = 0; same && i < now->state.count; i++) {
    const amsa_array *one = &now->state.item[i], *other = &first->state.item[i];
    same = one->list ||
           (one->outer == other->outer && one->count == other->count && one->inner == other->inner);
  }
  if (same) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "the game has another structure than at the start, such as what it sees");
}

static int open_trial(amsa_attempt *self, const amsa_trial *search, amsa_error *error) {
  const amsa_comm *comm = search->comm;
  int code = check_sizes(&self->game.info, &search->problem->game->info, error);
  AMSA_TRY(amsa_comm_agree(comm, code, error));
  amsa_attempt_problem(search->problem, &self->problem);
  self->problem.game = &self->game;
  AMSA_TRY(amsa_problem_open_model(&self->problem, comm, &self->model, error));
  AMSA_TRY(amsa_trial_open(&self->trial, &self->problem, &self->model, comm, search->sampling.trial,
                           error));
  if (!search->attempt) return AMSA_OK;
  return amsa_comm_agree(comm, check_arrays(&self->trial, search->attempt, error), error);
}

int amsa_attempt_open(amsa_attempt *self, const amsa_trial *search, const double *values,
                      amsa_error *error) {
  const amsa_unknowns *unknowns = search->problem->unknowns;
  memcpy(self->values, values, sizeof self->values);
  int code = amsa_unknowns_open_game(unknowns, self->values, &self->game, &self->arena, error);
  AMSA_TRY(amsa_comm_agree(search->comm, code, error));
  return open_trial(self, search, error) ? blame_values(unknowns, values, error) : AMSA_OK;
}

void amsa_attempt_close(amsa_attempt *self) {
  amsa_trial_close(&self->trial);
  amsa_model_close(&self->model);
  amsa_game_close(&self->game);
  amsa_arena_release(&self->arena);
  memset(self, 0, sizeof *self);
}

static int copy_list(const amsa_array *to, amsa_array *from, amsa_error *error) {
  AMSA_TRY(from->list->show(from->context, from, error));
  for (int64_t row = 0; row < from->count; row++)
    AMSA_TRY(to->list->take(to->context, (const double *)from->data + row * from->inner, error));
  return AMSA_OK;
}

int amsa_attempt_take_over(amsa_attempt *self, amsa_attempt *other, amsa_error *error) {
  for (int i = 0; i < self->trial.state.count; i++) {
    amsa_array *to = &self->trial.state.item[i], *from = &other->trial.state.item[i];
    size_t bytes = (size_t)amsa_array_local_size(to) * amsa_element_size(to->element);
    if (to->list)
      AMSA_TRY(amsa_comm_agree(self->trial.comm, copy_list(to, from, error), error));
    else if (bytes)
      memcpy(to->data, from->data, bytes);
  }
  amsa_trial_restore(&self->trial);
  return AMSA_OK;
}
