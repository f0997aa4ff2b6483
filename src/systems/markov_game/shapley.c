/* Shapley's iteration (1953), which `auto` runs for a given entropy: V(s) becomes the value of
 * the matrix game r + discount P V, and the logits become its solution. */
#include "systems/markov_game/zero_sum.h"

enum { LANES = AMSA_LANES };

/* Copies the logits of a node's legal actions into the stage's list, or back. Returns how many. */
static int64_t copy_logits(const amsa_player *player, int64_t node, double *table, double *list,
                           bool back) {
  double *logit = table + amsa_table_at(node, player->view.actions);
  int64_t count = 0;
  for (int a = 0; a < player->view.actions; a++, logit += LANES) {
    if (!amsa_model_legal(&player->view, node, a)) continue;
    if (back) *logit = list[count];
    list[count++] = *logit;
  }
  return count;
}

static void copy_both(amsa_zero_sum *self, double *const *logits, int64_t node, bool back) {
  amsa_stage *stage = &self->stage;
  stage->rows = copy_logits(&self->player[0], node, logits[0], stage->logits, back);
  stage->columns =
      copy_logits(&self->player[1], node, logits[1], stage->logits + stage->rows, back);
}

/* `next` holds P V for the node's tile. */
static double solve_node(amsa_zero_sum *self, double *const *logits, int64_t node,
                         const double *next) {
  const amsa_model *model = self->base.model;
  const double *reward = self->base.reward + amsa_table_at(node, model->actions);
  double *payoff = self->stage.payoff;
  for (int64_t pair = 0; pair < model->actions; pair++)
    if (amsa_model_legal(model, node, (int)pair))
      *payoff++ = reward[pair * LANES] + self->base.discount * next[pair * LANES + node % LANES];
  copy_both(self, logits, node, false);
  double value = amsa_stage_solve(&self->stage, self->entropy);
  copy_both(self, logits, node, true);
  return value;
}

bool amsa_zero_sum_shapley(amsa_trial *trial) {
  amsa_zero_sum *self = trial->self;
  amsa_model *model = self->base.model;
  double *value = trial->theta[AMSA_ZERO_SUM_VALUE];
  amsa_model_freeze(model, &amsa_no_crowd, NULL);
  const double *shared = amsa_model_share(model, value, 0);
  for (int64_t node = 0; node < model->space.local_states; node++) {
    if (node % LANES == 0) amsa_model_backup(model, node / LANES, shared, self->tile);
    double old = value[node];
    value[node] = solve_node(self, trial->theta, node, self->tile);
    self->change[node] = value[node] - old;
  }
  self->settled = amsa_tabular_settle(&self->base, self->entropy, self->change, value);
  return true;
}
