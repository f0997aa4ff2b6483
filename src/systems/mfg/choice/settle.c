/* BiCGStab is quick unless agents move slowly along the axis. But then they move by few levels, so
 * that with the states in order of their level the chain is narrow, and elimination is quick. */
#include "systems/mfg/choice/settle.h"

#include "linalg/elimination.h"

#include <math.h>

enum { FIRST_PRODUCTS = 1000 };

static const double work_of_product = 20; /* for each state, in multiplications of elimination */

typedef struct {
  const amsa_choices *choices;
  amsa_lottery lottery;
  amsa_budget *budget;
  double products; /* left */
  amsa_elimination direct;
} chain;

/* y = x - x P */
static bool apply(void *context, const double *x, double *y) {
  chain *self = context;
  const amsa_model *model = self->choices->model;
  if (--self->products < 0 || !amsa_budget_spend(self->budget, amsa_comm_alone())) return false;
  amsa_choices_push(self->choices, self->lottery, x, NULL, y);
  amsa_combine(model->space.nodes, 1, x, -1, y, y);
  return true;
}

static int64_t place_of(const amsa_choices *choices, int64_t state) {
  return state % choices->levels * (choices->states / choices->levels) + state / choices->levels;
}

static void list_moves(chain *self, bool present) {
  const amsa_choices *choices = self->choices;
  amsa_model *model = choices->model;
  for (int64_t s = 0; s < choices->states && !amsa_elimination_is_too_wide(&self->direct); s++)
    for (int up = 0; up < 2; up++) {
      double share = up ? self->lottery.share[s] : 1 - self->lottery.share[s];
      int count =
          share > 0 ? amsa_model_row(model, &(amsa_crowd){0}, self->lottery.below[s] + up, 0) : 0;
      for (int i = 0; i < count; i++) {
        int64_t from = place_of(choices, s), to = place_of(choices, model->row_next[i]);
        if (present)
          amsa_elimination_add(&self->direct, from, to, share, model->row_probability[i]);
        else
          amsa_elimination_allow(&self->direct, from, to);
      }
    }
}

static void list_possible(void *context) { list_moves(context, false); }
static void list_present(void *context) { list_moves(context, true); }

static void eliminate(chain *self, const double *start, double *ordered, double *density) {
  const amsa_choices *choices = self->choices;
  for (int64_t s = 0; s < choices->states; s++) ordered[place_of(choices, s)] = start[s];
  amsa_elimination_limit(&self->direct, true, ordered, ordered);
  for (int64_t s = 0; s < choices->states; s++) density[s] = ordered[place_of(choices, s)];
}

bool amsa_settle_crowd(const amsa_choices *choices, amsa_lottery lottery, amsa_bicgstab *solver,
                       double within, amsa_budget *budget, double *density) {
  const amsa_model *model = choices->model;
  chain self = {
      .choices = choices, .lottery = lottery, .budget = budget, .products = FIRST_PRODUCTS};
  amsa_equation equation = {.matrix = {apply, &self}, .damping = 0.9, .within = within};
  bool settled = amsa_bicgstab_solve(solver, &equation, density);
  if (!settled && self.products < 0) {
    amsa_arena arena = {0};
    double *ordered = AMSA_NEW(&arena, double, model->space.nodes);
    amsa_transitions moves = {list_possible, list_present, &self};
    bool narrow =
        !amsa_elimination_open(&self.direct, &model->space, moves, &arena, &(amsa_error){0}) &&
        ordered && self.direct.possible;
    self.products =
        narrow ? self.direct.work / work_of_product / (double)choices->states - FIRST_PRODUCTS
               : INFINITY;
    settled = amsa_bicgstab_solve(solver, &equation, density);
    if (!settled && narrow && self.products < 0) {
      eliminate(&self, model->initial, ordered, density);
      settled = true;
    }
    amsa_arena_release(&arena);
  }
  if (settled) amsa_space_normalise(&model->space, 1, density);
  return settled;
}
