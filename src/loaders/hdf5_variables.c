/* Which of a file's variables make up the game. People call them P and R, and save others beside
 * them. A file that names its kind in HDF5 follows the format, and has no such others. */
#include "config/config.h"
#include "loaders/hdf5_game.h"

#include <math.h>
#include <string.h>

/* The likeliest first. The case of a single letter counts: p is often some parameter. */
static const char *const transitions[] = {
    " transition ",
    "P",
    " transitions transitionmatrix transitionmatrices trans ",
    " transitionprobabilities transitionprobs transprob probabilities probs prob ",
    "T",
    "Q",
    "p",
    NULL};
static const char *const rewards[] = {
    " reward ", "R", " rewards rewardmatrix payoff payoffs ", " pr ", " cost costs ", "r", NULL};
static const char *const initials[] = {" initial ", " initialdistribution mu0 ", NULL};
static const char *const discounts[] = {" discount ", " discountfactor gamma beta ", NULL};

static const char doubtful[] =
    " transition transitions transitionmatrix feasible allowed available goal goals dones start"
    " terminals validactions sindices aindices ";
static const char doubtful_words[] = " terminal terminated absorbing mask legal illegal ";

static const char *first_of(int64_t count, const char *const *names, const char *const *lists) {
  for (; *lists; lists++)
    for (int64_t i = 0; i < count; i++)
      if (names[i] && (**lists == ' ' ? amsa_name_is(names[i], *lists) : !strcmp(names[i], *lists)))
        return names[i];
  return NULL;
}

bool amsa_names_hold_game(int64_t count, const char *const *names) {
  return first_of(count, names, transitions) && first_of(count, names, rewards);
}

static bool is(const char *name, const char *other) { return other && strcmp(name, other) == 0; }

/* The format's own name, also as a group's, comes before any other. */
static const char *choose(int64_t count, const char *const *names, const char *own,
                          const char *const *lists) {
  for (int64_t i = 0; i < count; i++)
    if (strncmp(names[i], own, strlen(own)) == 0 && strcspn(names[i], "/") == strlen(own))
      return own;
  return lists ? first_of(count, names, lists) : NULL;
}

const char *amsa_variable_meaning(const amsa_h5_game *game, const char *name) {
  const amsa_variables *found = &game->variables;
  if (is(name, found->transition)) return "transition";
  if (is(name, found->reward)) return "reward";
  if (is(name, found->initial)) return "initial";
  if (is(name, found->discount)) return "discount";
  if (game->copied && is(name, "axes")) return NULL;
  return amsa_h5_is_member(name) || !(game->copied || game->lacks_kind) ? name : NULL;
}

static bool is_users(const char *name) {
  return choose(1, &name, "user", NULL) || choose(1, &name, "reference", NULL);
}

bool amsa_variable_counts(const amsa_h5_game *game, const char *name) {
  return amsa_variable_meaning(game, name) && !is_users(name);
}

static int check_stranger(amsa_h5_game *game, int64_t count, const char *const *names,
                          const char *name) {
  amsa_game_tables *tables = game->tables;
  const amsa_game_info *info = &tables->info;
  const char *term = amsa_h5_term_meant(name), *discount = game->variables.discount;
  if (is("discount", term) && discount && !is("discount", discount))
    return amsa_refuse(tables, "%.60s or %.60s may be the discount; set game.discount", discount,
                       name);
  bool settled = is("discount", term) ? !isnan(info->discount) : info->criterion || info->horizon;
  if (term && !settled && !choose(count, names, term, NULL) &&
      !amsa_h5_has_attribute(&game->file, "/", term))
    return amsa_refuse(tables, "%.60s may be the %s; set game.%s%s", name, term, term,
                       is("horizon", term) ? ", or game.criterion=discounted" : "");
  const char *meant = amsa_h5_nearest_member(name);
  if (meant && strlen(name) > 3 && !choose(count, names, meant, NULL))
    return amsa_refuse(tables, "%.60s is not part of a game; did you mean %s?", name, meant);
  if (!amsa_h5_is_decisive(name) && !amsa_name_is(name, doubtful) &&
      !amsa_name_has(name, doubtful_words))
    return AMSA_OK;
  return amsa_refuse(tables,
                     "%.60s could change the game, and amsa cannot use it; if it does not, save "
                     "the file without it",
                     name);
}

static int refuse_missing(amsa_game_tables *tables, const char *const *names, const char *what) {
  amsa_phrase list = {""};
  for (int i = 0; i < 8 && names[i]; i++)
    amsa_phrase_add(&list, "%s%.30s", i ? ", " : "", i < 7 ? names[i] : "...");
  return amsa_refuse(tables, "it has no variable named %s, but %s%s", what,
                     *names ? list.text : "none at all",
                     is("arr_0", *names) ? "; name them, as in np.savez(path, P=P, R=R)" : "");
}

static void note_choices(amsa_h5_game *game, const char *const *names) {
  amsa_phrase renamed = {""}, ignored = {""};
  for (; *names; names++) {
    const char *meaning = amsa_variable_meaning(game, *names);
    if (!meaning && strlen(ignored.text) < 80)
      amsa_phrase_add(&ignored, "%s%.30s", *ignored.text ? ", " : "", *names);
    else if (!meaning && !strstr(ignored.text, "..."))
      amsa_phrase_add(&ignored, ", ...");
    if (meaning && !is(meaning, *names))
      amsa_phrase_add(&renamed, "%s%.30s is the %s", *renamed.text ? ", " : "", *names, meaning);
  }
  if (*renamed.text) amsa_note_file(game->tables, "%s", renamed.text);
  if (*ignored.text) amsa_note_file(game->tables, "ignored: %s", ignored.text);
  if (game->variables.costs) amsa_note_costs(game->tables);
}

int amsa_find_variables(amsa_h5_game *game, const char *const *names) {
  amsa_game_tables *tables = game->tables;
  amsa_variables *found = &game->variables;
  bool loose = game->copied || game->lacks_kind;
  bool needs_discount =
      loose && isnan(tables->info.discount) && !amsa_h5_has_attribute(&game->file, "/", "discount");
  int64_t count = 0;
  while (names[count]) count++;
  found->transition = choose(count, names, "transition", transitions);
  found->reward = choose(count, names, "reward", rewards);
  found->initial = choose(count, names, "initial", loose ? initials : NULL);
  found->discount = choose(count, names, "discount", needs_discount ? discounts : NULL);
  found->costs = found->reward && amsa_name_is(found->reward, " cost costs ");
  if (loose && !found->transition && !choose(count, names, "kind", NULL))
    return refuse_missing(tables, names, "transition or P");
  if (loose && !found->reward) return refuse_missing(tables, names, "reward or R");
  for (int64_t i = 0; i < count; i++)
    if (!amsa_variable_meaning(game, names[i]))
      AMSA_TRY(check_stranger(game, count, names, names[i]));
  note_choices(game, names);
  return AMSA_OK;
}
