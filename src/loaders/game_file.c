#include "loaders/game_file.h"

#include "base/isa.h"
#include "loaders/archive.h"
#include "loaders/csv.h"
#include "loaders/hdf5_game.h"
#include "loaders/normal_form.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const amsa_option options[] = {
    {"file", AMSA_PATH, offsetof(amsa_game_tables, path), NULL, NULL,
     "A game as a CSV table, or as arrays in HDF5, .npz or .mat"},
    {"congestion", AMSA_REAL, offsetof(amsa_game_tables, congestion), NULL, "(-inf,inf)",
     "Adds -congestion * log(u + floor) to the reward in every state, in place of the file's term"},
    {"floor", AMSA_REAL, offsetof(amsa_game_tables, floor), NULL, "[0,inf)",
     "Of the congestion term; by default the file's, or 1e-20"},
    {"axes", AMSA_CHOICE, offsetof(amsa_game_tables, axes), NULL, "stored|reversed",
     "Whether an HDF5 file's axes are reversed, as R, Julia and MATLAB write them; by default "
     "found from the shapes"},
    {"order", AMSA_CHOICE, offsetof(amsa_game_tables, order), NULL,
     "state_first|action_first|action_last",
     "Whether a dense transition is [S,A,S'], [A,S,S'] or [S,S',A]; by default found from its "
     "shape and sums"},
    {"numbering", AMSA_CHOICE, offsetof(amsa_game_tables, numbering), NULL, "table|state",
     "Whether a CSV table's actions are numbered across the table or within each state; by default "
     "the second if the table is large and each state has few of them"},
    {"payoffs", AMSA_CHOICE, offsetof(amsa_game_tables, payoffs), NULL,
     "pairs|zero_sum|symmetric|common",
     "What a payoff grid's cells hold: both payoffs, or player 1's, of which player 2 gets the "
     "negative, "
     "the transpose or the same"},
    {0}};

/* ---- Reading ---- */

/* The first bytes decide, and otherwise the name. */
static int choose_reader(amsa_game_tables *tables) {
  static const struct {
    const char *start, *what, *remedy;
  } others[] = {{"# Created by Oct", "in Octave's text format", "save it with the option -v7"},
                {"\xd0\xcf\x11\xe0", "an Excel workbook", "save it as CSV"},
                {"\x1f\x8b", "compressed", "unpack it with gunzip"},
                {"\x93NUMPY", "one NumPy array", "save the game by np.savez(path, P=P, R=R)"},
                {"CDF\1", "classic netCDF", "convert it with nccopy -k nc4"},
                {"CDF\2", "classic netCDF", "convert it with nccopy -k nc4"},
                {"\177ELF", "a program or a library", "give a plugin as game.plugin"}};
  struct stat status;
  if (stat(tables->path, &status)) return amsa_refuse(tables, "%s", strerror(errno));
  if (!S_ISREG(status.st_mode)) return amsa_refuse(tables, "it is not a regular file");
  FILE *stream = fopen(tables->path, "rb");
  if (!stream) return amsa_refuse(tables, "%s", strerror(errno));
  char start[16] = {0};
  size_t length = fread(start, 1, sizeof start, stream);
  fclose(stream);
  if (!length) return amsa_refuse(tables, "the file is empty");
  for (size_t i = 0; i < sizeof others / sizeof *others; i++)
    if (strncmp(start, others[i].start, strlen(others[i].start)) == 0)
      return amsa_refuse(tables, "it is %s; %s", others[i].what, others[i].remedy);
  const char *extension = strrchr(tables->path, '.');
  bool hdf5 = strncmp(start, "\211HDF", 4) == 0 || strncmp(start, "MATLAB 7.3", 10) == 0 ||
              (extension && amsa_name_is(extension, " h5 hdf5 mat "));
  tables->reader = hdf5 ? &amsa_hdf5_game_reader : &amsa_csv_game_reader;
  if (!strncmp(start, "PK\3\4", 4) || !strncmp(start, "PK\5\6", 4))
    tables->reader = &amsa_npz_game_reader;
  if (!strncmp(start, "MATLAB 5.0", 10)) tables->reader = &amsa_mat_game_reader;
  if (extension && amsa_name_is(extension, " nfg efg ")) tables->reader = &amsa_nfg_game_reader;
  return AMSA_OK;
}

static int call(amsa_game_tables *tables, int (*step)(amsa_game_tables *), amsa_error *error) {
  tables->error = error;
  tables->place = tables->path;
  tables->line = 0;
  int code = step(tables);
  amsa_arena_release(&tables->scratch);
  return code;
}

static int apply_congestion(amsa_game_tables *tables, amsa_error *error) {
  amsa_game_info *info = &tables->info;
  if (!isnan(tables->congestion)) {
    if (info->players > 1)
      return amsa_fail(error, AMSA_BAD_INPUT, "game.congestion: a %s game has no population",
                       tables->payees > 1 ? "general-sum" : "zero-sum");
    info->kind = AMSA_MFG;
    info->state_reward_sees = tables->congestion == 0 ? 0 : AMSA_SEES_DENSITY;
  } else if (!isnan(tables->floor) && !info->state_reward_sees) {
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.floor: the game has no congestion term; set game.congestion too");
  }
  return AMSA_OK;
}

static int setup(void *game, amsa_game_info *info, amsa_error *error) {
  amsa_game_tables *tables = game;
  if (!tables->path) return amsa_fail(error, AMSA_BAD_INPUT, "game.file: it needs a path");
  tables->info = *info;
  tables->times = tables->payees = 1;
  tables->precision = DBL_EPSILON;
  tables->file_floor = 1e-20;
  AMSA_TRY(call(tables, choose_reader, error));
  AMSA_TRY(call(tables, tables->reader->describe, error));
  if (tables->payoffs >= 0 && !tables->is_grid)
    return amsa_fail(error, AMSA_BAD_INPUT, "game.payoffs: it applies to payoff grids only");
  AMSA_TRY(apply_congestion(tables, error));
  if (tables->played_once && tables->info.criterion != AMSA_FINITE && isnan(tables->info.discount))
    tables->info.discount = 0;
  *info = tables->info;
  /* The arrays of transitions grow by doubling, so for a moment there are two copies. */
  double entry_bytes = sizeof(int32_t) + (2.0 + 2 * tables->couplings) * sizeof(double);
  info->bytes_per_state += tables->width * (9 + info->mean_successors * entry_bytes);
  if (isnan(info->discount) && !info->discounts &&
      (!info->criterion || info->criterion == AMSA_DISCOUNTED))
    amsa_note_file(tables, "no discount is given, so game.discount is 0.9");
  return AMSA_OK;
}

static int load(void *game, int64_t first, int64_t count, amsa_error *error) {
  amsa_game_tables *tables = game;
  amsa_game_block *block = &tables->block;
  if (block->row_start && first >= block->first && first + count <= block->first + block->count)
    return AMSA_OK;
  amsa_arena_release(&block->arena);
  *block = (amsa_game_block){.first = first, .count = count};
  int64_t rows = count * tables->width;
  block->row_start = AMSA_NEW(&block->arena, int64_t, rows + 1);
  block->legal = AMSA_NEW(&block->arena, bool, rows);
  block->reward = amsa_arena_take(&block->arena, rows,
                                  (size_t)(tables->times * tables->payees) * sizeof(double));
  if (amsa_arena_check(&block->arena, error) || call(tables, tables->reader->load, error)) {
    block->row_start = NULL;
    return error->code;
  }
  if (block->largest_error > 0)
    amsa_note_file(tables, "probabilities that summed to 1 only within %.2g were renormalised",
                   block->largest_error);
  return AMSA_OK;
}

static void release(void *game) {
  amsa_game_tables *tables = game;
  if (tables->reader && tables->reader->close) tables->reader->close(tables);
  tables->reader = NULL;
  amsa_arena_release(&tables->block.arena);
  amsa_arena_release(&tables->arena);
}

/* ---- Looking up ---- */

static void copy_or_fill(const amsa_game_tables *tables, const double *vector, double otherwise,
                         int64_t first, int count, double *out) {
  for (int i = 0; i < count; i++)
    out[i] = vector ? vector[first - tables->block.first + i] : otherwise;
}

static int64_t row_of(const amsa_game_tables *tables, int64_t state, int action) {
  return (state - tables->block.first) * tables->width + action;
}

static void initial(const void *game, int population, int64_t first, int count, double *mass) {
  const amsa_game_tables *tables = game;
  (void)population;
  double uniform = 1 / (double)(tables->info.states - tables->has_end);
  copy_or_fill(tables, tables->block.initial, uniform, first, count, mass);
  if (count && amsa_is_end(tables, first + count - 1)) mass[count - 1] = 0;
}

static int legal(const void *game, int64_t state, int population, int action) {
  const amsa_game_tables *tables = game;
  (void)population;
  return tables->block.legal[row_of(tables, state, action)];
}

static void reward(const void *game, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const amsa_game_tables *tables = game;
  int64_t width = tables->width, row = row_of(tables, first, 0);
  int64_t layers = tables->times * tables->payees,
          layer = tables->times > 1 ? field->time : field->player;
  const double *base = tables->block.reward + row * layers;
  if (layers == 1) memcpy(out, base, (size_t)(count * width) * sizeof *out);
  for (int i = 0; layers > 1 && i < count; i++)
    memcpy(out + i * width, base + (i * layers + layer) * width, (size_t)width * sizeof *out);
  if (!tables->block.reward_coupling) return;
  int aggregates = tables->info.aggregates;
  const double *coupling = tables->block.reward_coupling + row * aggregates;
  for (int64_t i = 0; i < count * width; i++, coupling += aggregates) {
    double sum = out[i];
    for (int k = 0; k < aggregates; k++) sum += coupling[k] * field->aggregates[k];
    out[i] = sum;
  }
}

/* -congestion(s) log(u_s + floor) */
static void state_reward(const void *game, const amsa_field *field, int64_t first, int count,
                         double *out) {
  const amsa_game_tables *tables = game;
  if (!tables->info.state_reward_sees) {
    memset(out, 0, (size_t)count * sizeof *out);
    return;
  }
  amsa_log_array(count, field->density, isnan(tables->floor) ? tables->file_floor : tables->floor,
                 out);
  if (!isnan(tables->congestion)) {
    for (int i = 0; i < count; i++) out[i] *= -tables->congestion;
    if (count && amsa_is_end(tables, first + count - 1)) out[count - 1] = 0;
    return;
  }
  const double *weight = tables->block.congestion + (first - tables->block.first);
  for (int i = 0; i < count; i++) out[i] = weight[i] == 0 ? 0 : -weight[i] * out[i];
}

static void terminal_reward(const void *game, const amsa_field *field, int64_t first, int count,
                            double *out) {
  const amsa_game_tables *tables = game;
  const double *paid = tables->block.terminal_reward; /* [state][payee] */
  for (int i = 0; i < count; i++)
    out[i] = paid ? paid[(first + i - tables->block.first) * tables->payees + field->player] : 0;
}

AMSA_VECTORISED(static, couple,
                (int count, int couplings, const double *restrict values, const double *restrict z,
                 double *restrict probability),
                (count, couplings, values, z, probability)) {
  for (int i = 0; i < count; i++) probability[i] = values[i] + values[count + i] * z[0];
  for (int64_t k = 1; k < couplings; k++)
    for (int i = 0; i < count; i++) probability[i] += values[(k + 1) * count + i] * z[k];
}

/* A coupled row in single precision can be renormalised only once the mean field is known. */
static void absorb_rounding(int count, double tolerance, double *probability) {
  double sum = 0;
  for (int i = 0; i < count; i++) {
    if (probability[i] < 0 && probability[i] > -tolerance) probability[i] = 0;
    sum += probability[i];
  }
  double scale = fabs(sum - 1) < tolerance ? 1 / sum : 1;
  for (int i = 0; i < count; i++) probability[i] *= scale;
}

static int transition(const void *game, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const amsa_game_tables *tables = game;
  const int64_t *bounds = tables->block.row_start + row_of(tables, state, action);
  int count = (int)(bounds[1] - bounds[0]);
  if (count == 0) return 0;
  const int32_t *states = tables->block.next + bounds[0];
  const double *values = tables->block.probability + bounds[0] * (1 + tables->couplings);
  for (int i = 0; i < count; i++) next[i] = states[i];
  if (!tables->couplings) {
    memcpy(probability, values, (size_t)count * sizeof *values);
    return count;
  }
  couple(count, tables->couplings, values, field->aggregates, probability);
  if (tables->precision > DBL_EPSILON) absorb_rounding(count, 64 * tables->precision, probability);
  return count;
}

static int aggregate(const void *game, int64_t state, int population, int action, int *index,
                     double *weight) {
  const amsa_game_tables *tables = game;
  (void)population;
  int aggregates = tables->info.aggregates, count = 0;
  int64_t stride = tables->info.aggregation == AMSA_BY_ACTION ? tables->width : 1;
  const double *weights =
      tables->block.aggregate + (state - tables->block.first) * aggregates * stride + action;
  for (int k = 0; k < aggregates; k++) {
    if (weights[k * stride] == 0) continue;
    index[count] = k;
    weight[count++] = weights[k * stride];
  }
  return count;
}

static void features(const void *game, int64_t state, double *out) {
  const amsa_game_tables *tables = game;
  int count = tables->info.features;
  memcpy(out, tables->block.features + (state - tables->block.first) * count,
         (size_t)count * sizeof *out);
}

static void policies(const void *game, int64_t state, double *target, double *behavior) {
  const amsa_game_tables *tables = game;
  size_t bytes = (size_t)tables->width * sizeof *target;
  memcpy(target, tables->block.target_policy + row_of(tables, state, 0), bytes);
  memcpy(behavior, tables->block.behavior_policy + row_of(tables, state, 0), bytes);
}

static amsa_label_type label(const void *game, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const amsa_game_tables *tables = game;
  for (int p = 0; p < tables->info.players; p++)
    if (axis == amsa_player_axis(p) && tables->own_actions[p]) return AMSA_NO_LABEL;
  return amsa_label_text(tables, axis, index, text, size);
}

static const amsa_game_tables *tables_of(const amsa_game_instance *game) {
  return game->calls.setup == setup ? game->data : NULL;
}

bool amsa_game_file_own_action(const amsa_game_instance *game, int player, int64_t state,
                               int action, char *text, size_t size) {
  const amsa_game_tables *tables = tables_of(game);
  if (!tables || !tables->own_actions[player]) return false;
  int32_t index = amsa_action_label(tables, player, state, action);
  if (!amsa_label_text(tables, amsa_player_axis(player), index, text, size))
    snprintf(text, size, "%s", index == AMSA_EVERY ? "*" : "");
  return true;
}

const char *amsa_game_file_source(const amsa_game_instance *game, int64_t index) {
  const amsa_game_tables *tables = tables_of(game);
  return tables && index < tables->source_count ? tables->sources[index] : NULL;
}

const amsa_game amsa_game_file = {AMSA_GAME_HEADER,
                                  .name = "file",
                                  .summary = "A game from a table or from arrays",
                                  .options = options,
                                  .data_size = sizeof(amsa_game_tables),
                                  .setup = setup,
                                  .load = load,
                                  .release = release,
                                  .initial = initial,
                                  .legal = legal,
                                  .reward = reward,
                                  .state_reward = state_reward,
                                  .terminal_reward = terminal_reward,
                                  .transition = transition,
                                  .aggregate = aggregate,
                                  .features = features,
                                  .policies = policies,
                                  .label = label};
