#include "model/probes.h"

#include "base/random.h"
#include "base/text.h"
#include "model/kernel.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool is_state(const amsa_model *model, int64_t node) {
  return amsa_node_state(&model->space, node) < model->space.states;
}

/* ---- Callbacks that depend on their arguments alone ---- */

typedef enum { REWARD, STATE_REWARD, TRANSITION, STEP, CALLBACKS } callback;

static const char *const callback_names[CALLBACKS] = {"reward", "state_reward", "transition",
                                                      "step"};
static const char *const declarations[CALLBACKS] = {"reward_sees", "state_reward_sees",
                                                    "transition_sees", "transition_sees"};

/* A call about consecutive nodes of one tile. */
typedef struct {
  amsa_model *model;
  callback callback;
  int64_t node;
  int count;
  uint64_t seed;
  double *room;
  bool exact; /* any change of an answer counts, however small beside the others */
} question;

/* All that a callback says about a state is folded into one number, its *mark*, with these. */
static double weight_of(int action, int64_t next) {
  return 1 + (double)(amsa_mix((uint64_t)next << 20 | (uint64_t)action) >> 11) * 0x1p-53;
}

static double value_of(const question *q, double answer) {
  if (!q->exact) return answer;
  uint64_t bits = 0;
  if (answer != 0) memcpy(&bits, &answer, sizeof bits);
  return (double)(amsa_mix(isnan(answer) ? 1 : bits) >> 11) * 0x1p-53;
}

static void mark_rewards(const question *q, const amsa_field *field, double *mark) {
  const amsa_game_instance *game = q->model->game;
  int64_t first = amsa_node_state(&q->model->space, q->node);
  int width = q->callback == REWARD ? q->model->actions : 1;
  for (int i = 0; i < q->count * width; i++) q->room[i] = 0;
  (q->callback == REWARD ? game->calls.reward : game->calls.state_reward)(game->data, field, first,
                                                                          q->count, q->room);
  for (int i = 0; i < q->count; i++)
    for (int a = 0; a < width; a++)
      if (q->callback == STATE_REWARD || amsa_model_legal(q->model, q->node + i, a))
        mark[i] += weight_of(a, 0) * value_of(q, q->room[i * width + a]);
}

/* The field of the i-th state of a call. */
static amsa_field field_at(amsa_field field, int i) {
  field.density += i;
  field.densities += i;
  return field;
}

static void mark_transitions(const question *q, const amsa_field *field, int action, double *mark) {
  amsa_model *model = q->model;
  for (int i = 0; i < q->count; i++) {
    if (!amsa_model_legal(model, q->node + i, action)) continue;
    amsa_field own = field_at(*field, i);
    int count = model->game->calls.transition(model->game->data, &own,
                                              amsa_node_state(&model->space, q->node + i), action,
                                              model->row_next, model->row_probability);
    for (int j = 0; j < count && j < model->info->successors; j++)
      mark[i] += weight_of(action, model->row_next[j]) * value_of(q, model->row_probability[j]);
  }
}

/* Each run of states in which the action is legal is one batch. */
static void mark_steps(const question *q, const amsa_field *field, int action, double *mark) {
  const amsa_model *model = q->model;
  int64_t state[AMSA_LANES], next[AMSA_LANES] = {0};
  uint64_t random[AMSA_LANES];
  int actions[AMSA_LANES];
  for (int first = 0, count = 0; first < q->count; first += count + 1) {
    for (count = 0; first + count < q->count; count++) {
      int64_t node = q->node + first + count;
      if (!amsa_model_legal(model, node, action)) break;
      state[count] = amsa_node_state(&model->space, node);
      actions[count] = action;
      random[count] = amsa_random_word(q->seed, (uint64_t)action, (uint64_t)state[count]);
    }
    amsa_field own = field_at(*field, first);
    if (count)
      model->game->calls.step(model->game->data, &own, count, state, actions, random, next);
    for (int i = 0; i < count; i++) mark[first + i] += weight_of(action, next[i]);
  }
}

/* Asks with only the parts `shown` of the crowd. */
static void ask(const question *q, amsa_crowd crowd, unsigned shown, double *mark) {
  if (!(shown & AMSA_SEES_TIME)) crowd.time = 0;
  if (!(shown & AMSA_SEES_DENSITY)) crowd.density = NULL;
  if (!(shown & AMSA_SEES_AGGREGATES)) crowd.aggregates = NULL;
  amsa_field field = amsa_model_field(q->model, &crowd, q->node);
  for (int i = 0; i < q->count; i++) mark[i] = 0;
  if (q->callback < TRANSITION) mark_rewards(q, &field, mark);
  for (int action = 0; q->callback >= TRANSITION && action < q->model->actions; action++)
    (q->callback == STEP ? mark_steps : mark_transitions)(q, &field, action, mark);
}

/* Vectorised code may round differently in a batch. The model reports what is not finite. */
static bool alike(double one, double other) {
  return !isfinite(one) || fabs(one - other) <= 1e-10 * (1 + fabs(one));
}

static void explain(const question *q, const amsa_crowd *crowd, unsigned declared) {
  static const char *const parts[][2] = {
      {"time", "TIME"}, {"density", "DENSITY"}, {"aggregates", "AGGREGATES"}};
  const char *name = callback_names[q->callback];
  double whole = 0, other = 0;
  ask(q, *crowd, ~0U, &whole);
  for (int again = 0; again < 64; again++) {
    ask(q, *crowd, ~0U, &other);
    if (!alike(whole, other))
      amsa_model_fault(q->model, q->node, -1, "`%s` gave two answers to the same call; %s", name,
                       q->callback == STEP
                           ? "take all randomness from amsa_random_uniform(&random[i])"
                           : "it must depend on its arguments alone");
  }
  for (unsigned part = 0; part < 3; part++) {
    ask(q, *crowd, declared | ~(1U << part), &other);
    if (!alike(whole, other))
      amsa_model_fault(q->model, q->node, -1,
                       "`%s` reads field->%s, so `setup` must add AMSA_SEES_%s to info->%s", name,
                       parts[part][0], parts[part][1], declarations[q->callback]);
  }
  amsa_model_fault(q->model, q->node, -1,
                   "`%s` answers differently for this state alone and in a batch; entry i belongs "
                   "to %s, and so does field->density[i]",
                   name, q->callback == STEP ? "state[i] and random[i]" : "state first + i");
}

/* A batch that is shown everything must agree with each state alone, shown what is declared. */
static void probe_tile(question batch, const amsa_crowd *crowd, unsigned declared) {
  double together[AMSA_LANES], alone = 0;
  ask(&batch, *crowd, ~0U, together);
  for (int i = 0; i < batch.count && !batch.model->fault.code; i++) {
    question one = batch;
    one.node += i;
    one.count = 1;
    ask(&one, *crowd, declared, &alone);
    if (!alike(together[i], alone)) explain(&one, crowd, declared);
  }
}

static bool is_given(const amsa_model *model, callback c) {
  const amsa_game *calls = &model->game->calls;
  const bool given[CALLBACKS] = {calls->reward, calls->state_reward, calls->transition,
                                 calls->step};
  return given[c];
}

static unsigned declared_by(const amsa_game_info *info, callback c) {
  return c == REWARD         ? info->reward_sees
         : c == STATE_REWARD ? info->state_reward_sees
                             : info->transition_sees;
}

static question about_tile(amsa_model *model, callback c, int64_t tile, double *room) {
  return (question){
      model, c,    tile * AMSA_LANES, amsa_tile_lanes(&model->space, tile), (uint64_t)model->passes,
      room,  false};
}

void amsa_probe_callbacks(amsa_model *model, const amsa_crowd *crowd, double *room) {
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    for (callback c = 0; c < CALLBACKS; c++)
      if (is_given(model, c))
        probe_tile(about_tile(model, c, tile, room), crowd, declared_by(model->info, c));
}

void amsa_probe_declarations(amsa_model *model, const amsa_crowd *crowd, int64_t tile,
                             double *room) {
  unsigned present = AMSA_SEES_DENSITY | (crowd->time ? AMSA_SEES_TIME : 0) |
                     (model->info->aggregates ? AMSA_SEES_AGGREGATES : 0);
  for (callback c = 0; c < CALLBACKS && !model->fault.code; c++) {
    unsigned declared = declared_by(model->info, c);
    if (!is_given(model, c) || !(present & ~declared)) continue;
    question q = about_tile(model, c, tile, room);
    q.exact = true;
    double all[AMSA_LANES], some[AMSA_LANES];
    ask(&q, *crowd, ~0U, all);
    ask(&q, *crowd, declared, some);
    int lane = 0;
    while (lane < q.count && alike(all[lane], some[lane])) lane++;
    if (lane == q.count) continue;
    q.node += lane;
    q.count = 1;
    explain(&q, crowd, declared);
  }
}

void amsa_probe_initial(amsa_model *model) {
  const amsa_game_instance *game = model->game;
  if (!game->calls.initial || game->terms.initial.count) return;
  for (int64_t node = 0; node < model->space.nodes; node++) {
    if (!is_state(model, node)) continue;
    double alone = 0;
    game->calls.initial(game->data, amsa_tile_population(&model->space, node / AMSA_LANES),
                        amsa_node_state(&model->space, node), 1, &alone);
    if (!(fabs(alone - model->initial[node]) <= 1e-5 * alone))
      amsa_model_fault(model, node, -1,
                       "`initial` answers differently for this state alone and in a batch; entry i "
                       "belongs to state first + i");
  }
}

int amsa_probe_labels(const amsa_model *model, amsa_error *error) {
  static const char *const names[] = {"state", "action", "action2", "population", "aggregate"};
  const amsa_game_instance *game = model->game;
  const amsa_game_info *info = model->info;
  const int64_t lengths[] = {model->space.local_states, info->player_actions[0],
                             info->player_actions[1], info->populations > 1 ? info->populations : 0,
                             info->aggregates};
  for (amsa_axis axis = 0; game->calls.label && axis <= AMSA_AXIS_AGGREGATE; axis++) {
    int64_t first = axis == AMSA_AXIS_STATE ? model->space.first_state : 0;
    amsa_label_type shared = AMSA_NO_LABEL;
    for (int64_t i = first; i < first + lengths[axis]; i++) {
      char text[256] = "";
      double number = 0;
      amsa_label_type type = game->calls.label(game->data, axis, i, text, sizeof text);
      if (i == first) shared = type;
      if (type == shared && (type != AMSA_NUMBER_LABEL || amsa_parse_real(text, &number))) continue;
      return amsa_fail(error, AMSA_BAD_INPUT, "game %s: the label \"%.60s\" of %s %" PRId64 " %s",
                       game->calls.name, text, names[axis], i,
                       type == shared ? "is not a number" : "is of another type than the others");
    }
  }
  return AMSA_OK;
}

/* ---- Draws ---- */

/* By Chernoff's bound, a share this far from its probability has a chance below exp(-n KL(share,
 * probability)). At exp(-32), a sound game fails one of 10^7 comparisons once in 10^6 games. */
static bool is_unlikely(double share, double probability, int draws) {
  double p = fmin(probability, 1), q = fmin(share, 1), divergence = 0;
  if (q > 0) divergence += q * log(q / p);
  if (q < 1) divergence += (1 - q) * log((1 - q) / (1 - p + 1e-9));
  return divergence * draws > 32;
}

/* `expected` and `drawn` have an entry for each state; the row's are zero again afterwards. */
static void compare_steps(amsa_model *model, const amsa_crowd *crowd, int64_t node, int action,
                          int length, int draws, double *expected, double *drawn) {
  for (int i = 0; i < length; i++)
    expected[model->row_next[i]] += model->simulator ? 1 : model->row_probability[i];
  uint32_t nodes[AMSA_BATCH];
  int actions[AMSA_BATCH];
  uint64_t random[AMSA_BATCH];
  int64_t next[AMSA_BATCH];
  for (int done = 0; done < draws; done += AMSA_BATCH) {
    int count = draws - done < AMSA_BATCH ? draws - done : AMSA_BATCH;
    for (int i = 0; i < count; i++) nodes[i] = (uint32_t)node, actions[i] = action;
    amsa_random_fill((uint64_t)(node * model->actions + action), (uint64_t)model->passes, done,
                     count, random);
    amsa_model_step(model, crowd, count, nodes, actions, random, next);
    for (int i = 0; length && i < count; i++) {
      if (expected[next[i]] == 0)
        amsa_model_fault(model, node, action, "`step` gave state %" PRId64 ", which %s", next[i],
                         model->simulator ? "`successors` does not list"
                                          : "has probability 0 in `transition`");
      drawn[next[i]] += 1;
    }
  }
  for (int i = 0; i < length; i++) {
    int64_t state = model->row_next[i];
    if (!model->simulator && is_unlikely(drawn[state] / draws, expected[state], draws))
      amsa_model_fault(model, node, action,
                       "`step` gave state %" PRId64 " in %.0f of %d draws, but `transition` gives "
                       "it probability %.6g",
                       state, drawn[state], draws, expected[state]);
    expected[state] = drawn[state] = 0;
  }
}

int64_t amsa_probe_rows(amsa_model *model, const amsa_crowd *crowd, int draws, double *room) {
  const amsa_game *calls = &model->game->calls;
  int64_t rows = 0;
  for (int64_t node = 0; node < model->space.nodes && !model->fault.code; node++)
    for (int action = 0; is_state(model, node) && action < model->actions; action++) {
      if (!amsa_model_legal(model, node, action)) continue;
      bool listed = calls->transition || calls->successors;
      int length = listed ? amsa_model_row(model, crowd, node, action) : 0;
      if (calls->step)
        compare_steps(model, crowd, node, action, length, draws, room, room + model->space.states);
      rows++;
    }
  return rows;
}

void amsa_probe_draws(amsa_model *model, const amsa_crowd *crowd, int draws) {
  amsa_model_freeze(model, crowd, &(amsa_draws){draws, 1, (uint64_t)model->passes});
  for (int64_t t = 0; t < model->space.tiles; t++) {
    const amsa_tile *tile = &model->kernel->tile[t];
    const double *share = amsa_tile_draw(model, t);
    for (int64_t i = 0; i < amsa_tile_weights(model, tile); i++)
      if (is_unlikely(share[i], tile->weight[i], draws))
        amsa_model_fault(model, t * AMSA_LANES, -1,
                         "near it, a successor of probability %g came up in a share %g of %d draws",
                         tile->weight[i], share[i], draws);
  }
}
