/* Each rank searches its own block tile by tile, and a push carries the search to the others.
 * Pushes alone would take as many passes as a chain is long. */
#include "systems/mfg/interior/reach.h"

#include <string.h>

typedef struct {
  amsa_model *model;
  double *reached;
  double *stack, *stacked; /* the tiles to search from; and by tile, whether it is among those */
  int64_t count, tile;
  uint64_t leads[AMSA_LANES]; /* a bit for each lane of the tile at hand that a lane leads to */
} search;

static void mark(search *self, int64_t node) {
  int64_t tile = node / AMSA_LANES;
  if (self->reached[node] != 0) return;
  self->reached[node] = 1;
  if (self->stacked[tile] == 0) self->stack[self->count++] = (double)tile;
  self->stacked[tile] = 1;
}

static int64_t local_node(const amsa_model *model, int64_t slot) {
  int64_t node = amsa_model_slot_node(model, slot) - model->space.first_tile * AMSA_LANES;
  return node >= 0 && node < model->space.nodes ? node : -1;
}

static void note_inner_move(void *context, int64_t row, int64_t slot, double probability) {
  (void)probability;
  search *self = context;
  int64_t lane = local_node(self->model, slot) - self->tile * AMSA_LANES;
  if (lane >= 0 && lane < AMSA_LANES) self->leads[row % AMSA_LANES] |= (uint64_t)1 << lane;
}

static void follow_move(void *context, int64_t row, int64_t slot, double probability) {
  (void)probability;
  search *self = context;
  int64_t node = local_node(self->model, slot);
  if (node >= 0 && self->reached[self->tile * AMSA_LANES + row % AMSA_LANES] != 0) mark(self, node);
}

static void search_tile(search *self) {
  double *reached = self->reached + self->tile * AMSA_LANES;
  memset(self->leads, 0, sizeof self->leads);
  amsa_model_visit(self->model, self->tile, note_inner_move, self);
  for (uint64_t lanes = 0, before = 1; lanes != before;) {
    before = lanes;
    for (int l = 0; l < AMSA_LANES; l++) {
      if (lanes >> l & 1) reached[l] = 1;
      if (reached[l] != 0) lanes |= self->leads[l];
    }
  }
  amsa_model_visit(self->model, self->tile, follow_move, self);
}

void amsa_interior_reach(amsa_model *model, const double *policy, amsa_budget *budget,
                         double *reached, double *arrived, double *waiting) {
  const amsa_space *space = &model->space;
  int64_t passes = model->passes;
  search self = {model, reached, waiting, .stacked = waiting + space->tiles};
  memset(self.stacked, 0, (size_t)space->tiles * sizeof *waiting);
  for (bool grows = true; grows && !budget->interrupted;) {
    amsa_model_push(model, reached, policy, arrived);
    for (int64_t i = 0; i < space->nodes; i++)
      if (arrived[i] > 0) mark(&self, i);
    grows = amsa_comm_any(space->comm, self.count > 0);
    while (self.count > 0) {
      self.tile = (int64_t)self.stack[--self.count];
      self.stacked[self.tile] = 0;
      search_tile(&self);
    }
    if (budget->should_stop)
      budget->interrupted = amsa_comm_any(space->comm, budget->should_stop(budget->context));
  }
  model->passes = passes + 1; /* the count must not depend on the ranks */
}
