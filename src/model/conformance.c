/* An examination shows a model's game some crowds, and questions its callbacks in each. What it
 * finds goes to model->fault. */
#include "model/conformance.h"

#include "base/random.h"
#include "base/text.h"
#include "model/kernel.h"
#include "model/policy.h"

#include <inttypes.h>

/* Work is counted in numbers that the game reads or writes. */
static const double most_work_whole = 8e6; /* of one pass over a game that is tested whole */
static const double most_work = 2e7, most_work_in_block = 1e6, most_draws = 1e6;
static const double most_work_on_declarations = 1e7; /* beyond the first pass */

enum { STATIONARY_STEPS = 20, POLICIES = 3 };

typedef enum { REWARD, STATE_REWARD, TRANSITION, STEP, CALLBACKS } callback;

typedef struct {
  amsa_model *model;
  amsa_conformance *report; /* NULL if only the declarations are tested */
  amsa_arena arena;
  amsa_crowd crowd;
  double *density, *aggregates; /* the crowd's */
  double *policy, *rewards;     /* a table, and room for a tile's */
  double *expected, *drawn;     /* by state, and zero between rows */
} examination;

static int prepare(examination *exam, amsa_error *error) {
  const amsa_model *model = exam->model;
  amsa_arena *arena = &exam->arena;
  bool plays = exam->report || model->info->aggregation == AMSA_BY_ACTION;
  int64_t states = exam->report && model->game->calls.step ? model->space.states : 0;
  exam->crowd.density = exam->density = AMSA_NEW(arena, double, model->space.nodes);
  exam->crowd.aggregates = exam->aggregates = AMSA_NEW(arena, double, model->info->aggregates);
  exam->policy = plays ? AMSA_NEW(arena, double, model->table) : NULL;
  exam->rewards = AMSA_NEW(arena, double, (int64_t)model->actions *AMSA_LANES);
  exam->expected = AMSA_NEW(arena, double, states);
  exam->drawn = AMSA_NEW(arena, double, states);
  return amsa_model_agree(model, amsa_arena_check(arena, error), error);
}

/* At a slope of 0 it is uniform; at -8 or 8 it all but always takes the first or last action. */
static void choose_policy(examination *exam, double slope) {
  const amsa_model *model = exam->model;
  for (int64_t i = 0; i < model->table; i++)
    exam->policy[i] = slope * (int)(i / AMSA_LANES % model->actions);
  amsa_policy_softmax(model, exam->policy, exam->policy);
}

/* ---- Callbacks that depend on their arguments alone ---- */

/* A call about consecutive nodes of one tile. */
typedef struct {
  const examination *exam;
  callback callback;
  int64_t node;
  int count;
} question;

static double scatter(uint64_t bits) { return (double)(amsa_mix(bits) >> 11) * 0x1p-53; }

/* All that a callback says about a state is added up to one number, its *mark*. In a test of the
 * declarations, any change of an answer counts, however small beside the others. */
static double mark_of(question q, int action, int64_t next, double answer) {
  if (!q.exam->report && answer != 0) answer = scatter(isnan(answer) ? 1 : amsa_bits_of(answer));
  return (1 + scatter((uint64_t)next << 20 | (uint64_t)action)) * answer;
}

static void mark_rewards(question q, const amsa_crowd *crowd, double *mark) {
  const amsa_model *model = q.exam->model;
  const amsa_game *calls = &model->game->calls;
  amsa_field field = amsa_model_field(model, crowd, q.node);
  int width = q.callback == REWARD ? model->actions : 1;
  memset(q.exam->rewards, 0, (size_t)q.count * width * sizeof(double));
  (q.callback == REWARD ? calls->reward : calls->state_reward)(
      model->game->data, &field, amsa_node_state(&model->space, q.node), q.count, q.exam->rewards);
  for (int i = 0; i < q.count; i++)
    for (int a = 0; a < width; a++)
      if (q.callback == STATE_REWARD || amsa_model_legal(model, q.node + i, a))
        mark[i] += mark_of(q, a, 0, q.exam->rewards[i * width + a]);
}

static void mark_transitions(question q, const amsa_crowd *crowd, double *mark) {
  const amsa_model *model = q.exam->model;
  for (int i = 0; i < q.count; i++) {
    amsa_field field = amsa_model_field(model, crowd, q.node + i);
    int64_t state = amsa_node_state(&model->space, q.node + i);
    for (int action = 0; action < model->actions; action++) {
      if (!amsa_model_legal(model, q.node + i, action)) continue;
      int count = model->game->calls.transition(model->game->data, &field, state, action,
                                                model->row_next, model->row_probability);
      for (int j = 0; j < count && j < model->info->successors; j++)
        mark[i] += mark_of(q, action, model->row_next[j], model->row_probability[j]);
    }
  }
}

/* Each run of states in which the action is legal is one batch. */
static void mark_steps(question q, const amsa_crowd *crowd, int action, double *mark) {
  const amsa_model *model = q.exam->model;
  int64_t state[AMSA_LANES], next[AMSA_LANES] = {0};
  uint64_t random[AMSA_LANES], seed = (uint64_t)model->passes;
  int actions[AMSA_LANES];
  for (int first = 0, count = 0; first < q.count; first += count + 1) {
    for (count = 0; first + count < q.count; count++) {
      if (!amsa_model_legal(model, q.node + first + count, action)) break;
      state[count] = amsa_node_state(&model->space, q.node + first + count);
      actions[count] = action;
      random[count] = amsa_random_word(seed, (uint64_t)action, (uint64_t)state[count]);
    }
    if (count == 0) continue;
    amsa_field field = amsa_model_field(model, crowd, q.node + first);
    model->game->calls.step(model->game->data, &field, count, state, actions, random, next);
    for (int i = 0; i < count; i++) mark[first + i] += mark_of(q, action, next[i], 1);
  }
}

/* Asks with only the parts `shown` of the crowd. */
static void ask(question q, unsigned shown, double *mark) {
  amsa_crowd crowd = q.exam->crowd;
  if (!(shown & AMSA_SEES_TIME)) crowd.time = 0;
  if (!(shown & AMSA_SEES_DENSITY)) crowd.density = NULL;
  if (!(shown & AMSA_SEES_AGGREGATES)) crowd.aggregates = NULL;
  for (int i = 0; i < q.count; i++) mark[i] = 0;
  if (q.callback < TRANSITION) mark_rewards(q, &crowd, mark);
  if (q.callback == TRANSITION) mark_transitions(q, &crowd, mark);
  for (int action = 0; q.callback == STEP && action < q.exam->model->actions; action++)
    mark_steps(q, &crowd, action, mark);
}

/* Vectorised code may round differently in a batch. The model reports what is not finite. */
static bool alike(double one, double other) {
  return !isfinite(one) || fabs(one - other) <= 1e-10 * (1 + fabs(one));
}

static void explain(question q, unsigned declared) {
  static const char *const names[] = {"reward", "state_reward", "transition", "step"};
  static const char *const parts[][2] = {
      {"time", "TIME"}, {"density", "DENSITY"}, {"aggregates", "AGGREGATES"}};
  amsa_model *model = q.exam->model;
  const char *name = names[q.callback];
  bool step = q.callback == STEP;
  double whole = 0, other = 0;
  ask(q, ~0U, &whole);
  for (int again = 0; again < 64; again++) {
    ask(q, ~0U, &other);
    if (!alike(whole, other))
      amsa_model_fault(model, q.node, -1, "`%s` gave two answers to the same call; %s", name,
                       step ? "take all randomness from amsa_random_uniform(&random[i])"
                            : "it must depend on its arguments alone");
  }
  for (unsigned part = 0; part < 3; part++) {
    ask(q, declared | ~(1U << part), &other);
    if (!alike(whole, other))
      amsa_model_fault(model, q.node, -1,
                       "`%s` reads field->%s, so `setup` must add AMSA_SEES_%s to info->%s_sees",
                       name, parts[part][0], parts[part][1], step ? "transition" : name);
  }
  amsa_model_fault(model, q.node, -1,
                   "`%s` answers differently for this state alone and in a batch; entry i belongs "
                   "to %s, and so does field->density[i]",
                   name, step ? "state[i] and random[i]" : "state first + i");
}

/* A tile that is shown the whole crowd must get the answers that it gets when shown what is
 * declared: state by state, or in a test of the declarations all at once, and to the bit. */
static void question_tile(const examination *exam, int64_t tile) {
  const amsa_model *model = exam->model;
  const amsa_game_info *info = model->info;
  if (info->whole_arrays) return;
  const amsa_game *calls = &model->game->calls;
  const bool given[] = {calls->reward, calls->state_reward, calls->transition, calls->step};
  const unsigned declared[] = {info->reward_sees, info->state_reward_sees, info->transition_sees,
                               info->transition_sees};
  unsigned present = AMSA_SEES_DENSITY | (exam->crowd.time ? AMSA_SEES_TIME : 0) |
                     (info->aggregates ? AMSA_SEES_AGGREGATES : 0);
  int lanes = amsa_tile_lanes(&model->space, tile), batch = exam->report ? 1 : lanes;
  int64_t node = tile * AMSA_LANES;
  for (callback c = 0; c < CALLBACKS && !model->fault.code; c++) {
    if (!given[c] || (!exam->report && !(present & ~declared[c]))) continue;
    double all[AMSA_LANES], some[AMSA_LANES];
    ask((question){exam, c, node, lanes}, ~0U, all);
    for (int l = 0; l < lanes && !model->fault.code; l++) {
      if (l % batch == 0) ask((question){exam, c, node + l, batch}, declared[c], some + l);
      if (!alike(all[l], some[l])) explain((question){exam, c, node + l, 1}, declared[c]);
    }
  }
}

/* ---- Declarations, in extreme crowds, since a dependence may begin only at a threshold ---- */

typedef enum { AT_FIRST_STATE, AT_LAST_STATE, AT_START, SCATTERED, CROWDS } crowd_kind;

static double mass_at(const amsa_model *model, crowd_kind kind, int64_t node, bool full) {
  const amsa_space *space = &model->space;
  const double elsewhere = 1e-6;
  if (amsa_node_is_padding(space, node)) return 0;
  if (kind == AT_START) return model->initial[node];
  if (kind == SCATTERED)
    return scatter((uint64_t)(space->first_tile * AMSA_LANES + node) + 1) + 0x1p-53;
  return full ? 1 - elsewhere : elsewhere / (double)space->states;
}

static void choose_extreme_crowd(examination *exam, crowd_kind kind) {
  static const double slopes[CROWDS] = {[AT_FIRST_STATE] = -8, [AT_LAST_STATE] = 8};
  amsa_model *model = exam->model;
  const amsa_space *space = &model->space;
  int64_t peak = kind == AT_FIRST_STATE ? 0 : space->states - 1;
  if (model->info->aggregates) {
    for (int64_t node = 0; node < space->nodes; node++)
      exam->density[node] = mass_at(model, kind, node, amsa_node_state(space, node) == peak);
    amsa_space_normalise(space, 1, exam->density);
    if (exam->policy) choose_policy(exam, slopes[kind]);
    amsa_model_aggregates(model, exam->density, exam->policy, exam->aggregates);
  }
  /* A state sees its own density alone, so all can be full or empty at once. */
  for (int64_t node = 0; node < space->nodes; node++)
    exam->density[node] = mass_at(model, kind, node, kind == AT_FIRST_STATE);
}

/* Shows the crowd at `times` times from the last down, each to every stride-th tile. The first
 * crowd is also shown once to every tile. */
static int question_in_turns(examination *exam, crowd_kind kind, amsa_error *error) {
  const amsa_model *model = exam->model;
  double work = CROWDS * AMSA_LANES * (double)model->actions * (4 + model->info->mean_successors);
  double tiles = (double)model->space.all_tiles;
  int64_t times = (int64_t)fmin((double)model->layers, ceil(most_work_on_declarations / work));
  int64_t stride =
      (int64_t)fmin(ceil((double)times * tiles * work / most_work_on_declarations), tiles);
  for (int64_t tile = 0; tile < model->space.tiles && !model->fault.code; tile++) {
    AMSA_TRY(amsa_model_poll(model, error));
    exam->crowd.time = model->layers - 1;
    if (kind == AT_FIRST_STATE) question_tile(exam, tile);
    int64_t turn = (model->space.first_tile + tile + kind) % stride;
    for (; turn < times; turn += stride) {
      exam->crowd.time = model->layers - 1 - turn * model->layers / times;
      question_tile(exam, tile);
    }
  }
  return AMSA_OK;
}

int amsa_declarations_test(amsa_model *model, amsa_error *error) {
  examination exam = {.model = model};
  int code = prepare(&exam, error);
  for (crowd_kind kind = 0; kind < CROWDS && !code; kind++) {
    choose_extreme_crowd(&exam, kind);
    code = amsa_model_agree(model, question_in_turns(&exam, kind, error), error);
  }
  amsa_arena_release(&exam.arena);
  return code;
}

/* ---- Rows and draws ---- */

/* By Chernoff's bound, a share this far from its probability has a chance below exp(-n KL(share,
 * probability)). At exp(-32), a sound game fails one of 10^7 comparisons once in 10^6 games. */
static bool is_unlikely(double share, double probability, int draws) {
  double p = fmin(probability, 1), q = fmin(share, 1), divergence = 0;
  if (q > 0) divergence += q * log(q / p);
  if (q < 1) divergence += (1 - q) * log((1 - q) / (1 - p + 1e-9));
  return divergence * draws > 32;
}

static void compare_steps(examination *exam, int64_t node, int action, int length, int draws) {
  amsa_model *model = exam->model;
  double *expected = exam->expected, *drawn = exam->drawn;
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
    amsa_model_step(model, &exam->crowd, count, nodes, actions, random, next);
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

/* Checks every row, and `draws` results of `step` against it. Returns the number of rows. */
static int64_t test_rows(examination *exam, int draws) {
  amsa_model *model = exam->model;
  const amsa_game *calls = &model->game->calls;
  bool listed = calls->transition || calls->successors;
  int64_t rows = 0;
  for (int64_t node = 0; node < model->space.nodes && !model->fault.code; node++)
    for (int action = 0; action < model->actions; action++) {
      if (amsa_node_is_padding(&model->space, node) || !amsa_model_legal(model, node, action))
        continue;
      int length = listed ? amsa_model_row(model, &exam->crowd, node, action) : 0;
      if (calls->step) compare_steps(exam, node, action, length, draws);
      rows++;
    }
  exam->report->draws += rows * draws;
  return rows;
}

/* Checks the library's own draws from the rows. */
static void test_draws(amsa_model *model, const amsa_crowd *crowd, int draws) {
  amsa_model_freeze(model, crowd,
                    &(amsa_draws){draws, 1, (uint64_t)model->passes, amsa_draw_independently});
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

static int draws_for(double rows) { return (int)fmin(fmax(most_draws / rows, 2), 4096); }

/* ---- What needs no crowd ---- */

static void test_initial(amsa_model *model) {
  const amsa_game_instance *game = model->game;
  if (!game->calls.initial || game->terms.initial.count) return;
  for (int64_t node = 0; node < model->space.nodes; node++) {
    if (amsa_node_is_padding(&model->space, node)) continue;
    double alone = 0;
    game->calls.initial(game->data, amsa_node_population(&model->space, node),
                        amsa_node_state(&model->space, node), 1, &alone);
    if (!(fabs(alone - model->initial[node]) <= 1e-5 * alone))
      amsa_model_fault(model, node, -1,
                       "`initial` answers differently for this state alone and in a batch; entry i "
                       "belongs to state first + i");
  }
}

static int test_labels(const amsa_model *model, amsa_error *error) {
  static const char *const names[] = {"state",      "action",    "action2",
                                      "population", "aggregate", "player"};
  const amsa_game_instance *game = model->game;
  const amsa_game_info *info = model->info;
  int64_t lengths[AMSA_AXES] = {
      [AMSA_AXIS_STATE] = model->space.local_states,
      [AMSA_AXIS_POPULATION] = info->populations > 1 ? info->populations : 0,
      [AMSA_AXIS_AGGREGATE] = info->aggregates,
      [AMSA_AXIS_PLAYER] = info->kind == AMSA_MARKOV_GAME ? info->players : 0};
  for (int p = 0; p < info->players; p++) lengths[amsa_player_axis(p)] = info->player_actions[p];
  for (amsa_axis axis = 0; game->calls.label && (int)axis < AMSA_AXES; axis++) {
    int64_t first = axis == AMSA_AXIS_STATE ? model->space.first_state : 0;
    amsa_label_type shared = AMSA_NO_LABEL;
    for (int64_t i = first; i < first + lengths[axis]; i++) {
      char text[256] = "";
      double number = 0;
      amsa_label_type type = game->calls.label(game->data, axis, i, text, sizeof text);
      if (i == first) shared = type;
      if (type == shared && (type != AMSA_NUMBER_LABEL || amsa_parse_real(text, &number))) continue;
      return amsa_fail(error, AMSA_BAD_INPUT, "game %s: the label \"%.60s\" of %s %" PRId64 " %s",
                       game->calls.name, text,
                       names[axis < AMSA_AXIS_ACTION3 ? axis : AMSA_AXIS_ACTION], i,
                       type == shared ? "is not a number" : "is of another type than the others");
    }
  }
  return AMSA_OK;
}

static int begin(examination *exam, amsa_error *error) {
  test_initial(exam->model);
  AMSA_TRY(prepare(exam, error));
  exam->report->states += exam->model->space.local_states;
  return test_labels(exam->model, error);
}

static double work_of(const amsa_game_info *info) {
  return amsa_game_rows(info) * (4.0 + info->mean_successors + info->aggregates);
}

/* ---- A small game: the crowds that three policies lead to ---- */

static int push(examination *exam, amsa_error *error) {
  amsa_model *model = exam->model;
  double before[AMSA_MAX_POPULATIONS], after[AMSA_MAX_POPULATIONS];
  amsa_draws draws = {2, 0, (uint64_t)model->passes, amsa_draw_independently};
  amsa_space_totals(&model->space, exam->density, before);
  amsa_model_freeze(model, &exam->crowd, model->simulator ? &draws : NULL);
  amsa_model_push(model, exam->density, exam->policy, exam->density);
  AMSA_TRY(amsa_model_agree(model, AMSA_OK, error));
  amsa_space_totals(&model->space, exam->density, after);
  for (int p = 0; p < model->space.populations; p++)
    if (!(fabs(after[p] - before[p]) <= 1e-8))
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "game %s: one step takes the mass of population %d from %.12g to %.12g",
                       model->game->calls.name, p, before[p], after[p]);
  return AMSA_OK;
}

static int follow_policy(examination *exam, int64_t steps, amsa_error *error) {
  amsa_model *model = exam->model;
  int64_t horizon = model->info->horizon;
  int draws = draws_for((double)model->table);
  memcpy(exam->density, model->initial, (size_t)model->space.nodes * sizeof(double));
  for (int64_t step = 0; step < steps; step++) {
    exam->crowd.time = horizon ? step : 0;
    amsa_model_aggregates(model, exam->density, exam->policy, exam->aggregates);
    for (int64_t tile = 0; tile < model->space.tiles; tile++) question_tile(exam, tile);
    for (int64_t tile = 0; tile < model->space.tiles; tile++)
      amsa_model_tile_rewards(model, &exam->crowd, tile, exam->rewards);
    if (step == steps - 1) {
      exam->report->rows = test_rows(exam, draws);
      if (!model->game->calls.step) test_draws(model, &exam->crowd, draws / 8 + 1);
    }
    AMSA_TRY(push(exam, error));
    exam->report->fields++;
  }
  if (steps != horizon) return AMSA_OK;
  exam->crowd.time = horizon;
  amsa_model_aggregates(model, exam->density, exam->policy, exam->aggregates);
  amsa_model_terminal_rewards(model, &exam->crowd, exam->policy);
  return amsa_model_agree(model, AMSA_OK, error);
}

static int test_whole(examination *exam, const amsa_game_instance *game, amsa_error *error) {
  static const double slopes[POLICIES] = {0, -8, 8};
  const amsa_game_info *info = &game->info;
  AMSA_TRY(amsa_model_open(exam->model, game, amsa_comm_alone(), AMSA_TO_SWEEP, error));
  AMSA_TRY(begin(exam, error));
  double wanted = info->horizon ? (double)info->horizon : STATIONARY_STEPS;
  int64_t steps = (int64_t)fmin(wanted, fmax(most_work / POLICIES / work_of(info), 2));
  for (int which = 0; which < POLICIES; which++) {
    choose_policy(exam, slopes[which]);
    AMSA_TRY(follow_policy(exam, steps, error));
  }
  exam->report->pushed = true;
  return AMSA_OK;
}

/* ---- A large game: blocks of states, each with the whole population spread evenly over it ---- */

static void spread_crowd(examination *exam) {
  amsa_model *model = exam->model;
  const amsa_space *space = &model->space;
  bool whole = model->info->aggregation == AMSA_WHOLE_DISTRIBUTION;
  for (int64_t node = 0; node < space->nodes; node++) {
    if (amsa_node_is_padding(space, node)) continue;
    exam->density[node] = 1 / (double)space->local_states;
    int64_t index =
        amsa_node_population(space, node) * space->states + amsa_node_state(space, node);
    if (whole) exam->aggregates[index] = exam->density[node];
  }
  amsa_policy_uniform(model, exam->policy);
  if (!whole) amsa_model_aggregates(model, exam->density, exam->policy, exam->aggregates);
  exam->crowd.time = model->layers - 1;
}

static int test_block(examination *exam, const amsa_game_instance *game, amsa_space block,
                      int64_t blocks, amsa_error *error) {
  amsa_model *model = exam->model;
  AMSA_TRY(amsa_model_open_block(model, game, block, error));
  AMSA_TRY(begin(exam, error));
  spread_crowd(exam);
  for (int64_t tile = 0; tile < block.tiles; tile++) question_tile(exam, tile);
  /* A reward such as log z may be infinite in this crowd, which no run need reach. */
  if (!((game->info.reward_sees | game->info.state_reward_sees) & AMSA_SEES_AGGREGATES))
    AMSA_TRY(amsa_rewards_open(model, &exam->crowd, error));
  int draws = game->calls.step ? draws_for((double)model->table * (double)blocks) : 0;
  exam->report->rows += test_rows(exam, draws);
  exam->report->fields = 1;
  return amsa_model_agree(model, AMSA_OK, error);
}

/* A large game has the blocks of many ranks; the first, the last and some between are tested. */
int amsa_conformance_test(const amsa_game_instance *game, amsa_conformance *report,
                          amsa_error *error) {
  *report = (amsa_conformance){0};
  const amsa_game_info *info = &game->info;
  double work = work_of(info), tiles = ceil((double)info->states / AMSA_LANES);
  bool small = work <= most_work_whole;
  amsa_comm ranks = {.size = small ? 1 : (int)fmin(ceil(work / most_work_in_block), tiles)};
  int64_t blocks = (int64_t)fmin(fmax(most_work / work * ranks.size, 2), ranks.size);
  int code = AMSA_OK;
  for (int64_t i = 0; i < blocks && !code; i++) {
    int rank = i ? (int)(i * (ranks.size - 1) / (blocks - 1)) : 0;
    amsa_space block = amsa_space_of_rank(&ranks, rank, info->states, info->populations);
    block.comm = amsa_comm_alone();
    examination exam = {.model = &(amsa_model){0}, .report = report};
    code = small ? test_whole(&exam, game, error) : test_block(&exam, game, block, blocks, error);
    amsa_arena_release(&exam.arena);
    amsa_model_close(exam.model);
  }
  return code;
}
