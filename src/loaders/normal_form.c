#include "loaders/normal_form.h"

#include <math.h>
#include <string.h>

static bool has_constant_sum(int64_t count, const double *first, const double *second) {
  double low = -INFINITY, high = INFINITY;
  for (int64_t j = 0; j < count; j++) {
    double sum = first[j] + second[j], rounding = 1e-14 * (fabs(first[j]) + fabs(second[j]));
    if (!isfinite(sum)) return false;
    low = fmax(low, sum - rounding);
    high = fmin(high, sum + rounding);
  }
  return low <= high;
}

int amsa_describe_normal_form(amsa_game_tables *tables, int players, const int64_t *actions,
                              double *payoff) {
  amsa_game_info *info = &tables->info;
  int64_t pairs = actions[0] * actions[1];
  tables->line = 0;
  tables->file = payoff;
  tables->played_once = true;
  if (!info->criterion && info->horizon) info->criterion = AMSA_FINITE;
  if (players > 2 || !has_constant_sum(pairs, payoff, payoff + pairs))
    return amsa_set_players(tables, 1, players, actions);
  info->kind = AMSA_ZERO_SUM;
  return amsa_set_sizes(tables, 1, actions);
}

int amsa_load_normal_form(amsa_game_tables *tables) {
  if (!tables->block.count) return AMSA_OK;
  memcpy(tables->block.reward, tables->file,
         (size_t)tables->payees * tables->width * sizeof(double));
  memset(tables->block.legal, true, (size_t)tables->width);
  if (tables->payees > 1) AMSA_TRY(amsa_check_players_rewards(tables));
  return amsa_add_standstill(tables);
}

int amsa_set_labels(amsa_game_tables *tables, amsa_axis axis, int64_t count, const char **texts) {
  double *numbers = AMSA_NEW(&tables->arena, double, count);
  AMSA_TRY(amsa_check_memory(tables));
  bool numeric = true;
  for (int64_t i = 0; numeric && i < count; i++) {
    char again[AMSA_REAL_TEXT];
    numeric = amsa_parse_real(texts[i], &numbers[i]) && isfinite(numbers[i]) &&
              strcmp(amsa_format_real(numbers[i], again), texts[i]) == 0;
  }
  tables->labels[axis] = (amsa_labels){0, count, numeric ? NULL : texts, numeric ? numbers : NULL};
  return AMSA_OK;
}

int amsa_try_other_forms(amsa_game_tables *tables) {
  const amsa_game_reader *reader = tables->reader;
  amsa_error refusal = *tables->error;
  amsa_text text;
  if (amsa_text_read(&tables->scratch, tables->path, AMSA_LARGEST_WHOLE_TEXT, &text,
                     &(amsa_error){0}))
    return refusal.code;
  *tables->error = (amsa_error){0};
  memcpy(tables->error->note, refusal.note, sizeof refusal.note);
  tables->line = 0;
  const char *start = text.data + strspn(text.data, " \t\n");
  if (strncmp(start, "NFG ", 4) == 0 || strncmp(start, "EFG ", 4) == 0) {
    tables->reader = &amsa_nfg_game_reader;
    return tables->reader->describe(tables);
  }
  AMSA_TRY(amsa_try_profile_table(tables, &text));
  if (tables->reader == reader) AMSA_TRY(amsa_try_payoff_grid(tables, &text));
  return tables->reader == reader ? amsa_error_copy(tables->error, &refusal) : AMSA_OK;
}
