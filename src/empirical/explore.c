#include "empirical/explore.h"

#include "base/multinomial.h"
#include "base/random.h"
#include "empirical/dither.h"

#include <math.h>

enum { BETWEEN_POLLS = 1024, OUTCOMES = 4096 }; /* pieces; and what is split side by side */

/* One crowd's draws. They are cut into *pieces*, which replicas take in turn: a row of a game that
 * gives its rows, and a batch of a simulator's steps. */
typedef struct {
  const amsa_explorer *explorer;
  const amsa_comm *replicas;
  amsa_crowd crowd;
  uint64_t stream;
  int64_t pieces;
  amsa_counter counter;

  int waiting; /* a simulator's steps, all of one population */
  bool mine;   /* this rank takes them; any other only counts them */
  uint32_t node[AMSA_WHOLE_BATCH], row[AMSA_WHOLE_BATCH];
  int action[AMSA_WHOLE_BATCH];
  uint64_t word[AMSA_WHOLE_BATCH];

  int64_t lots, outcomes; /* the rows that wait, in a game that gives them, and their entries */
  amsa_lot *lot;
  double *cumulative;
  uint32_t *next;
} drawing;

static bool takes_piece(drawing *self) {
  amsa_budget *budget = self->explorer->budget;
  if (++self->pieces % BETWEEN_POLLS == 0 && budget->should_stop && !budget->interrupted)
    budget->interrupted = budget->should_stop(budget->context);
  return !budget->interrupted && self->pieces % self->replicas->size == self->replicas->rank;
}

static void call_simulator(drawing *self) {
  if (!self->mine) self->waiting = 0;
  if (!self->waiting) return;
  amsa_model *model = self->explorer->model;
  int population = amsa_node_population(&model->space, self->node[0]);
  int64_t state[AMSA_WHOLE_BATCH];
  uint32_t next[AMSA_WHOLE_BATCH];
  amsa_model_step(model, &self->crowd, self->waiting, self->node, self->action, self->word, state);
  for (int i = 0; i < self->waiting; i++)
    next[i] = (uint32_t)amsa_space_node(&model->space, state[i], population);
  amsa_counter_add(&self->counter, self->waiting, self->row, next, NULL);
  self->waiting = 0;
}

static void simulate_row(drawing *self, int64_t node, int action, uint32_t row, int64_t samples) {
  int batch = self->explorer->model->batch;
  for (int64_t done = 0; done < samples;) {
    if (!self->waiting) self->mine = takes_piece(self);
    int room = batch - self->waiting, count = samples - done < room ? (int)(samples - done) : room;
    if (self->mine) {
      amsa_random_fill(self->stream, row, done, count, self->word + self->waiting);
      for (int i = self->waiting; i < self->waiting + count; i++)
        self->node[i] = (uint32_t)node, self->action[i] = action, self->row[i] = row;
    }
    done += count;
    self->waiting += count;
    if (self->waiting == batch) call_simulator(self);
  }
}

static void count_lots(void *context, int count, const amsa_lot *lots) {
  drawing *self = context;
  uint32_t row[AMSA_MOST_LOTS], next[AMSA_MOST_LOTS];
  int64_t times[AMSA_MOST_LOTS];
  for (int i = 0; i < count; i++)
    row[i] = lots[i].tag, next[i] = self->next[lots[i].low], times[i] = (int64_t)lots[i].trials;
  amsa_counter_add(&self->counter, count, row, next, times);
}

static void split_rows(drawing *self) {
  amsa_multinomials((amsa_outcomes){self->cumulative, 0, UINT32_MAX}, self->lots, self->lot,
                    count_lots, self);
  self->lots = self->outcomes = 0;
}

static void add_row(drawing *self, int64_t node, int action, uint32_t row, int64_t samples) {
  if (!takes_piece(self)) return;
  amsa_model *model = self->explorer->model;
  int count = amsa_model_row(model, &self->crowd, node, action);
  int population = amsa_node_population(&model->space, node);
  uint32_t low = (uint32_t)self->outcomes, high = low + (uint32_t)count;
  self->cumulative[low] = 0;
  for (uint32_t i = low; i < high; i++) {
    self->cumulative[i + 1] = self->cumulative[i] + model->row_probability[i - low];
    self->next[i] = (uint32_t)amsa_space_node(&model->space, model->row_next[i - low], population);
  }
  self->lot[self->lots++] =
      (amsa_lot){(double)samples, amsa_random_word(self->stream, row, 0), low, high, row};
  self->outcomes = high + 1;
  if (self->outcomes >= OUTCOMES) split_rows(self);
}

/* A row's share of the weighted samples. One layer of tallies stands for all times. */
static double weight_of(const amsa_model *model, const amsa_placement *where, int64_t time,
                        int64_t node, int action) {
  if (where->weighted == 0) return 0;
  int64_t at = amsa_table_at(node, model->actions) + (int64_t)action * AMSA_LANES;
  double sum = 0;
  for (int64_t t = time; t < model->layers; t += amsa_tally_layers(model->info))
    sum += where->occupancy[t * model->space.nodes + node] * where->policy[t * model->table + at];
  return sum / (double)(model->layers * model->space.populations);
}

/* Draws part `part` of `parts` of each row's samples. Returns how many this block has. */
static int64_t draw_layer(drawing *self, const amsa_placement *where, double even, int part,
                          int parts) {
  amsa_model *model = self->explorer->model;
  int64_t layers = amsa_tally_layers(model->info), time = self->crowd.time, total = 0;
  for (int64_t node = 0; node < model->space.nodes; node++) {
    /* The next tile may be another population's, or on other ranks begin a block. */
    if (node % AMSA_LANES == 0) call_simulator(self);
    for (int a = 0; a < model->actions && !amsa_node_is_padding(&model->space, node); a++) {
      if (!amsa_model_legal(model, node, a)) continue;
      double wanted = even + where->weighted * weight_of(model, where, time, node, a);
      int64_t samples = ((int64_t)fmin(fmax(wanted + 0.5, 1), 0x1p49) + part) / parts;
      int64_t pair = (model->space.first_tile * AMSA_LANES + node) * model->actions + a;
      uint32_t row = (uint32_t)(pair * layers + time);
      if (samples) (model->simulator ? simulate_row : add_row)(self, node, a, row, samples);
      total += samples;
    }
  }
  call_simulator(self);
  split_rows(self);
  return total;
}

static int64_t over_blocks(const amsa_model *model, int64_t own) {
  if (model->space.comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_INT64_T, MPI_SUM, model->space.comm->mpi);
  return own;
}

static int64_t count_legal_rows(const amsa_model *model) {
  int64_t rows = 0;
  for (int64_t node = 0; node < model->space.nodes; node++)
    for (int a = 0; a < model->actions && !amsa_node_is_padding(&model->space, node); a++)
      rows += amsa_model_legal(model, node, a);
  return over_blocks(model, rows) * amsa_tally_layers(model->info);
}

static int draw_all(drawing *now, uint64_t round, const amsa_placement *where,
                    amsa_exploration *batch, amsa_error *error) {
  const amsa_explorer *self = now->explorer;
  amsa_model *model = self->model;
  double even = where->even / (double)count_legal_rows(model);
  for (int part = 0; part < batch->draws; part++) {
    amsa_draw *draw = &batch->draw[part];
    int code = amsa_dither(model, where->crowd, where->policy, where->dither, part, &batch->arena,
                           &draw->crowd, error);
    AMSA_TRY(amsa_comm_agree(self->comm, code, error));
    now->stream = amsa_random_word(self->stream, round, (uint64_t)part);
    amsa_counter_empty(&now->counter);
    int64_t samples = 0;
    for (int64_t t = 0; t < amsa_tally_layers(model->info); t++) {
      now->crowd = where->crowd ? amsa_flow_crowd(model, &draw->crowd, t) : (amsa_crowd){.time = t};
      samples += draw_layer(now, where, even, (int)((part + round) % batch->draws), batch->draws);
    }
    batch->samples += (double)over_blocks(model, samples);
    code = amsa_counter_reduce(&now->counter, now->replicas, &batch->arena, &draw->counts, error);
    self->budget->interrupted = amsa_comm_any(self->comm, self->budget->interrupted);
    if (self->budget->interrupted) return amsa_fail(error, AMSA_ABANDONED, "the run was stopped");
    AMSA_TRY(amsa_comm_agree(self->comm, code, error));
  }
  return AMSA_OK;
}

int amsa_explore(const amsa_explorer *self, uint64_t round, const amsa_placement *where,
                 amsa_exploration *batch, amsa_error *error) {
  const amsa_model *model = self->model;
  *batch = (amsa_exploration){.draws = amsa_count_dithers(model->info)};
  amsa_arena scratch = {0};
  int64_t room = model->simulator ? 0 : OUTCOMES + model->info->successors + 1;
  drawing now = {self, amsa_replicas(model, self->comm),
                 .lot = AMSA_NEW(&scratch, amsa_lot, amsa_multinomial_room(room, room)),
                 .cumulative = AMSA_NEW(&scratch, double, room),
                 .next = AMSA_NEW(&scratch, uint32_t, room)};
  int code = amsa_comm_agree(self->comm, amsa_arena_check(&scratch, error), error);
  if (!code) code = draw_all(&now, round, where, batch, error);
  amsa_counter_clear(&now.counter);
  amsa_arena_release(&scratch);
  return code;
}
