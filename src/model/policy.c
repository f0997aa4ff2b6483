#include "model/policy.h"

#include <inttypes.h>
#include <string.h>

/* Rows typed to three places, or saved in single precision, miss 1 by up to this much. */
static const double row_tolerance = 1e-2;

AMSA_VECTORISED(, amsa_policy_softmax,
                (const amsa_model *model, const double *logits, double *policy),
                (model, logits, policy)) {
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    amsa_tile_softmax(model->actions, amsa_tile_barred(model, tile), logits + tile * rows,
                      policy + tile * rows);
}

AMSA_VECTORISED(, amsa_policy_softmax_node,
                (const amsa_model *model, const double *logits, int64_t node, double *probability),
                (model, logits, node, probability)) {
  int64_t actions = model->actions, at = amsa_table_at(node, actions), last = actions - 1;
  const double *barred = model->barred;
  double top = -INFINITY, sum = 0;
  for (int64_t a = 0; a < actions; a++, at += AMSA_LANES) {
    probability[a] = barred ? logits[at] + barred[at] : logits[at];
    top = probability[a] > top ? probability[a] : top;
  }
  for (int64_t a = 0; a < actions; a += 4) { /* one vector, in which the last action may repeat */
    const double *x = probability;
    amsa_quad quad = {x[a], x[a + 1 < last ? a + 1 : last], x[a + 2 < last ? a + 2 : last],
                      x[a + 3 < last ? a + 3 : last]};
    double four[4];
    *amsa_quads(four) = quad - top;
#pragma GCC unroll 1
    for (int i = 0; i < 4; i++) four[i] = amsa_exp_inline(four[i]);
    for (int64_t i = 0; i < 4 && a + i < actions; i++) sum += probability[a + i] = four[i];
  }
  double scale = 1 / sum;
  for (int64_t a = 0; a < actions; a++) probability[a] *= scale;
}

void amsa_policy_softmax_all(const amsa_model *model, const double *logits, double *policy) {
  for (int64_t layer = 0; layer < model->layers; layer++)
    amsa_policy_softmax(model, logits + layer * model->table, policy + layer * model->table);
}

void amsa_policy_uniform(const amsa_model *model, double *policy) {
  memset(policy, 0, (size_t)model->table * sizeof *policy);
  amsa_policy_softmax(model, policy, policy);
}

AMSA_VECTORISED(, amsa_policy_greedy, (const amsa_model *model, const double *q, double *policy),
                (model, q, policy)) {
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  for (int64_t tile = 0; tile < model->space.tiles; tile++, q += rows, policy += rows) {
    const double *barred = amsa_tile_barred(model, tile);
    double best[AMSA_LANES], ties[AMSA_LANES] = {0};
    amsa_tile_best(model->actions, barred, q, best);
    for (int64_t row = 0; row < rows; row += AMSA_LANES)
      for (int l = 0; l < AMSA_LANES; l++)
        ties[l] += policy[row + l] = q[row + l] == best[l] && !(barred && barred[row + l] != 0);
    for (int64_t i = 0; i < rows; i++) policy[i] /= ties[i % AMSA_LANES];
  }
}

AMSA_VECTORISED(, amsa_policy_logits,
                (const amsa_model *model, const double *policy, double *logits),
                (model, policy, logits)) {
  for (int64_t i = 0; i < model->layers * model->table; i++)
    logits[i] = amsa_log_inline(policy[i] > 1e-300 ? policy[i] : 1e-300);
  for (int64_t layer = 0; layer < model->layers; layer++)
    amsa_space_clear_padding(&model->space, model->actions, logits + layer * model->table);
}

static int check_row(const amsa_model *model, int64_t node, double *row, amsa_error *error) {
  double sum = 0;
  for (int64_t a = 0; a < model->actions; a++) {
    double *p = &row[a * AMSA_LANES];
    if (amsa_node_is_padding(&model->space, node)) *p = 1.0 / model->actions;
    if (!(*p >= 0 && *p < INFINITY))
      return amsa_fail(error, AMSA_BAD_INPUT, "action %" PRId64 " has the probability %g", a, *p);
    if (!amsa_model_legal(model, node, (int)a)) {
      if (*p > 1e-12)
        return amsa_fail(error, AMSA_BAD_INPUT,
                         "the illegal action %" PRId64 " has the probability %g", a, *p);
      *p = 0;
    }
    sum += *p;
  }
  if (fabs(sum - 1) > row_tolerance)
    return amsa_fail(error, AMSA_BAD_INPUT, "its probabilities sum to %.10g, not 1", sum);
  if (fabs(sum - 1) > 1e-5)
    amsa_note(error, "the policy has rows that sum only roughly to 1; they were rescaled to 1");
  /* A solution that is read back keeps its bits, and so its metrics. */
  for (int64_t a = 0; fabs(sum - 1) > 1e-13 && a < model->actions; a++) row[a * AMSA_LANES] /= sum;
  return AMSA_OK;
}

static int check_rows(const amsa_model *model, double *policy, amsa_error *error) {
  for (int64_t layer = 0; layer < model->layers; layer++)
    for (int64_t node = 0; node < model->space.nodes; node++) {
      if (!check_row(model, node,
                     policy + layer * model->table + amsa_table_at(node, model->actions), error))
        continue;
      amsa_error_place(error, "state %" PRId64, amsa_node_state(&model->space, node));
      if (model->space.populations > 1)
        amsa_error_place(error, "population %d", amsa_node_population(&model->space, node));
      if (model->info->horizon) amsa_error_place(error, "time %" PRId64, layer);
      return amsa_error_place(error, "policy");
    }
  return AMSA_OK;
}

int amsa_policy_check(const amsa_model *model, double *policy, amsa_error *error) {
  return amsa_comm_agree(model->space.comm, check_rows(model, policy, error), error);
}
