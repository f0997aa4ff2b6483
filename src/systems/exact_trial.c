#include "systems/exact_trial.h"

int amsa_exact_problem(const amsa_problem *problem, amsa_problem *exact, amsa_error *error) {
  *exact = *problem;
  exact->sampling = (amsa_sampling){.type = &amsa_exact_sampler, .draws = 1};
  exact->estimate = (amsa_schedule){NAN, NAN, NAN, NAN};
  for (int i = 0; i < exact->outline.levels; i++) exact->steps[i] = exact->estimate;
  exact->from_levels = false;
  return amsa_problem_choose_method(exact, NULL, error);
}

int amsa_exact_trial_open(amsa_exact_trial *self, const amsa_problem *problem, amsa_model *estimate,
                          amsa_error *error) {
  self->trial = (amsa_trial){0};
  AMSA_TRY(amsa_exact_problem(problem, &self->problem, error));
  self->problem.game = estimate->game;
  AMSA_TRY(amsa_trial_open(&self->trial, &self->problem, estimate, estimate->space.comm, 0, error));
  return amsa_trial_start(&self->trial, error);
}

static size_t bytes_of(const amsa_array *array) {
  int64_t length = array->space ? array->space->nodes : array->count;
  return (size_t)(array->outer * length * array->inner) * amsa_element_size(array->element);
}

void amsa_arrays_send(const amsa_array *arrays, int count, const amsa_arrays *to) {
  for (const amsa_array *own = arrays; own < arrays + count; own++)
    memcpy(amsa_arrays_find(to, own->name)->data, own->data, bytes_of(own));
}

void amsa_arrays_fetch(const amsa_array *arrays, int count, const amsa_arrays *from) {
  for (const amsa_array *own = arrays; own < arrays + count; own++)
    memcpy(own->data, amsa_arrays_find(from, own->name)->data, bytes_of(own));
}

const amsa_array *amsa_trial_policy(const amsa_trial *trial, int player) {
  amsa_player_name name = amsa_name_for_player(trial->model->info, "policy", player);
  return amsa_arrays_find(&trial->solution, name.text);
}

static void multiply_by_player(const amsa_trial *trial, int player, double spread, double *joint) {
  const amsa_model *model = trial->model;
  const double *policy = amsa_trial_policy(trial, player)->data;
  int actions = model->info->player_actions[player];
  for (int64_t tile = 0; tile < model->layers * model->space.tiles; tile++)
    for (int a = 0; a < model->actions; a++, joint += AMSA_LANES) {
      int64_t row = tile * actions + amsa_player_action(model->info, player, a);
      for (int l = 0; l < AMSA_LANES; l++)
        joint[l] *= policy[row * AMSA_LANES + l] + spread / actions;
    }
}

void amsa_trial_joint_policy(const amsa_trial *trial, double spread, double *joint) {
  const amsa_model *model = trial->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES, size = model->layers * model->table;
  for (int64_t i = 0; i < size; i++)
    joint[i] = !model->barred || model->barred[i % model->table] == 0;
  for (int player = 0; player < model->info->players; player++)
    multiply_by_player(trial, player, spread, joint);
  for (double *tile = joint; tile < joint + size; tile += rows) {
    double total[AMSA_LANES] = {0};
    for (int64_t i = 0; i < rows; i++) total[i % AMSA_LANES] += tile[i];
    for (int64_t i = 0; i < rows; i++) tile[i] = tile[i] > 0 ? tile[i] / total[i % AMSA_LANES] : 0;
  }
}
