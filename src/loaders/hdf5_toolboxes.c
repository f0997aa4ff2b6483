/* Arrays as the toolboxes for decision processes keep them: the transition with its action first
 * (pymdptoolbox) or last (MDPtoolbox of MATLAB and R), and the reward by state or by transition. */
#include "loaders/hdf5_game.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* By game.order. */
static const char *const orders[] = {"SAN", "ASN", "SNA"};
static const char *const order_names[] = {"state_first", "action_first", "action_last"};
enum { ORDERS = 3 };

typedef enum { BY_TRANSITION, AS_FORMAT, BY_STATE, ACTION_FIRST, REWARD_FORMS } reward_form;

typedef struct {
  int order;
  reward_form reward;
  bool reversed;
} layout;

typedef struct {
  amsa_h5_game *game;
  amsa_part transition, reward, coupling; /* as the file names their axes */
  layout found[2 * ORDERS];
  int count;
} search;

static bool is_unnamed(const amsa_part *part) { return !part->named[strspn(part->named, "?")]; }

static bool has_free_order(const amsa_h5_game *game) {
  const amsa_part *transition = &game->parts[PART_TRANSITION];
  return game->tables->info.kind != AMSA_ZERO_SUM && transition->stored.axes == 3 &&
         is_unnamed(transition);
}

static void set_axes(amsa_part *part, const char *letters, const char *named) {
  part->letters = letters;
  snprintf(part->named, sizeof part->named, "%s", named);
}

/* False if the file's own names, or its kind, rule the layout out. */
static bool name_axes(const search *self, layout tried) {
  amsa_h5_game *game = self->game;
  amsa_part *transition = &game->parts[PART_TRANSITION], *reward = &game->parts[PART_REWARD];
  amsa_part *coupling = &game->parts[PART_TRANSITION_COUPLING];
  *transition = self->transition, *reward = self->reward, *coupling = self->coupling;
  if (tried.order) set_axes(transition, "SAN", orders[tried.order]);
  if (tried.order && is_unnamed(coupling)) memcpy(coupling->named, orders[tried.order], 3);
  bool timed = reward->letters[0] == 'T';
  if (tried.reward == AS_FORMAT) return !(tried.order && timed && is_unnamed(reward));
  if (!is_unnamed(reward)) return false;
  if (tried.reward == BY_STATE) {
    set_axes(reward, "S", "?");
    return game->tables->info.kind != AMSA_ZERO_SUM;
  }
  if (tried.reward == ACTION_FIRST) {
    set_axes(reward, "SA", "AS");
    return tried.order == AMSA_ACTION_FIRST && !tried.reversed;
  }
  set_axes(reward, transition->letters, transition->named);
  reward->as_stored = transition->as_stored;
  return amsa_h5_has(game, PART_TRANSITION) && reward->stored.axes == (int)strlen(reward->letters);
}

static bool fits(const search *self, layout tried) {
  return name_axes(self, tried) && amsa_h5_apply_order(self->game, tried.reversed) == PARTS;
}

static void collect(search *self, int order, bool reversed) {
  for (reward_form form = 0; form < REWARD_FORMS; form++) {
    if (!fits(self, (layout){order, form, reversed})) continue;
    self->found[self->count++] = (layout){order, form, reversed};
    return;
  }
}

/* Drops the layouts that are not wanted, unless none is. */
static void narrow(search *self, const bool *wanted) {
  int kept = 0;
  for (int i = 0; i < self->count; i++)
    if (wanted[i]) self->found[kept++] = self->found[i];
  if (kept) self->count = kept;
}

static int narrow_by_sums(search *self) {
  amsa_h5_game *game = self->game;
  if (self->count < 2 || !amsa_h5_has(game, PART_TRANSITION)) return AMSA_OK;
  double *peek = AMSA_NEW(&game->tables->scratch, double, AMSA_PEEK);
  if (!peek) return amsa_check_memory(game->tables);
  bool wanted[2 * ORDERS];
  for (int i = 0; i < self->count; i++)
    wanted[i] = fits(self, self->found[i]) && amsa_h5_rows_look_right(game, peek);
  narrow(self, wanted);
  return AMSA_OK;
}

/* Julia leaves no sign, and its [S, S', A] with [S, A] is NumPy's [A, S', S] with [A, S]. */
static void narrow_by_writer(search *self) {
  bool reversed = amsa_h5_is_column_major_writer(self->game), wanted[2 * ORDERS];
  for (int i = 0; i < self->count; i++) {
    if (!reversed && self->found[i].reward == ACTION_FIRST) return;
    wanted[i] = self->found[i].reversed == reversed;
  }
  narrow(self, wanted);
}

/* QuantEcon's Q has the format's order too. */
static bool has_formats_name(const amsa_h5_game *game) {
  const char *name = game->variables.transition;
  return strcmp(name, "transition") == 0 || strcmp(name, "Q") == 0;
}

static void search_layouts(search *self) {
  const amsa_h5_game *game = self->game;
  int axes = game->copied ? AMSA_AXES_STORED : game->tables->axes, given = game->tables->order;
  int last = has_free_order(game) ? ORDERS - 1 : 0;
  for (int order = 0; order <= last; order++) {
    for (int reversed = 0; (given < 0 || given == order) && reversed < 2; reversed++)
      if (axes < 0 || axes == reversed) collect(self, order, reversed);
    if (order == 0 && self->count && has_formats_name(game)) return;
  }
}

static int likeliest_order(const search *self) {
  amsa_h5_game *game = self->game;
  const int64_t *shape = self->transition.stored.shape;
  game->parts[PART_TRANSITION] = self->transition;
  if (game->tables->order >= 0) return game->tables->order;
  if (!has_free_order(game) || shape[0] == shape[2]) return AMSA_STATE_FIRST;
  bool reversed = game->tables->axes < 0 ? amsa_h5_is_column_major_writer(game)
                                         : game->tables->axes == AMSA_AXES_REVERSED;
  if (shape[1] == shape[reversed ? 0 : 2]) return AMSA_ACTION_FIRST;
  return shape[1] == shape[reversed ? 2 : 0] ? AMSA_ACTION_LAST : AMSA_STATE_FIRST;
}

static int refuse_doubt(const search *self) {
  amsa_game_tables *tables = self->game->tables;
  const layout *found = self->found;
  const char *place = self->transition.stored.place;
  amsa_phrase choices = {""};
  for (int i = 0; i < self->count; i++) {
    if (found[i].reversed != found[0].reversed)
      return amsa_refuse_in(tables, place,
                            "its shapes and sums fit either order; set game.axes=reversed if R, "
                            "Julia or MATLAB wrote it, or else game.axes=stored");
    amsa_phrase_add(&choices, "%s%s for [%s]", i ? ", or " : "", order_names[found[i].order],
                    amsa_axis_list(orders[found[i].order]).text);
  }
  return amsa_refuse_in(tables, place,
                        "with as many actions as states, its shape does not show the order of its "
                        "axes; set game.order to %s",
                        choices.text);
}

static int adopt(const search *self, layout chosen) {
  amsa_h5_game *game = self->game;
  fits(self, chosen);
  amsa_phrase axes = amsa_axis_list(orders[chosen.order]);
  if (chosen.order && game->tables->order < 0)
    amsa_note_file(game->tables, "the transition is read as [%s]", axes.text);
  if (chosen.reward == BY_TRANSITION)
    amsa_note_file(game->tables, "the reward is read by transition");
  return AMSA_OK;
}

bool amsa_h5_is_toolboxes(const amsa_h5_game *game) {
  return game->tables->order >= 0 || (has_free_order(game) && !has_formats_name(game));
}

int amsa_h5_try_toolboxes(amsa_h5_game *game, bool *found) {
  amsa_game_tables *tables = game->tables;
  if (tables->order >= 0 && !has_free_order(game))
    return amsa_refuse(tables, "game.order applies only to one player's dense transition with "
                               "three unnamed axes");
  search self = {game, game->parts[PART_TRANSITION], game->parts[PART_REWARD],
                 .coupling = game->parts[PART_TRANSITION_COUPLING]};
  search_layouts(&self);
  *found = self.count > 0;
  if (!*found) { /* the caller says what does not fit */
    name_axes(&self, (layout){likeliest_order(&self), AS_FORMAT, false});
    return AMSA_OK;
  }
  if (self.transition.stored.count == 1) self.count = 1;
  AMSA_TRY(narrow_by_sums(&self));
  narrow_by_writer(&self);
  return self.count > 1 ? refuse_doubt(&self) : adopt(&self, self.found[0]);
}

/* ---- Rewards ---- */

static int read_means(amsa_h5_game *game, double *means) {
  amsa_game_tables *tables = game->tables;
  int64_t states = tables->info.states, width = amsa_part_width(game, PART_REWARD);
  int64_t count = tables->block.count, most = amsa_smaller(AMSA_SLAB / width + 1, count);
  double *paid = AMSA_NEW(&tables->scratch, double, most *width);
  double *chances = AMSA_NEW(&tables->scratch, double, most *width);
  if (!paid || !chances) return amsa_check_memory(tables);
  for (int64_t done = 0; done < count; done += most) {
    int64_t first = tables->block.first + done, some = amsa_smaller(count - done, most);
    AMSA_TRY(amsa_part_read(game, PART_REWARD, first, some, paid));
    AMSA_TRY(amsa_part_read(game, PART_TRANSITION, first, some, chances));
    for (int64_t at = 0; at < some * width; at += states)
      *means++ = amsa_mean_reward(states, chances + at, paid + at);
  }
  return AMSA_OK;
}

int amsa_h5_read_reward(amsa_h5_game *game) {
  amsa_game_block *block = &game->tables->block;
  const char *letters = game->parts[PART_REWARD].letters;
  if (strchr(letters, 'N')) return block->count ? read_means(game, block->reward) : AMSA_OK;
  AMSA_TRY(amsa_part_read(game, PART_REWARD, block->first, block->count, block->reward));
  int64_t width = game->tables->width;
  for (int64_t i = block->count * width - 1; !letters[1] && i > 0; i--)
    block->reward[i] = block->reward[i / width];
  return AMSA_OK;
}
