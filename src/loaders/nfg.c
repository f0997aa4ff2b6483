/* Gambit's strategic form:
 *
 *   NFG 1 R "title" { "player" ... } { 3 2 }  or  { { "label" ... } ... }   ["comment"]
 *
 * and then each profile's payoffs, or a list of outcomes and each profile's number in it. Player
 * 1's action changes fastest. */
#include "loaders/normal_form.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
  amsa_game_tables *tables;
  char *at;
  int players;
  int64_t actions[AMSA_MAX_PLAYERS], profiles;
  double *payoff;
} parser;

static const char blanks[] = " \t\n,";

/* The first character of the next token, or 0. */
static char peek(parser *self) {
  for (; *self->at && strchr(blanks, *self->at); self->at++)
    self->tables->line += *self->at == '\n';
  return *self->at;
}

static int refuse_token(parser *self, const char *wanted) {
  if (!peek(self)) return amsa_refuse(self->tables, "the file ends where %s should be", wanted);
  int length = (int)strcspn(self->at, " \t\n");
  return amsa_refuse(self->tables, "it has %.*s where %s should be", length < 40 ? length : 40,
                     self->at, wanted);
}

static bool take(parser *self, char token) { return peek(self) == token && self->at++; }

static int expect(parser *self, char token, const char *wanted) {
  return take(self, token) ? AMSA_OK : refuse_token(self, wanted);
}

/* It is unescaped in place. */
static int read_string(parser *self, const char *wanted, const char **text) {
  AMSA_TRY(expect(self, '"', wanted));
  char *out = self->at;
  int64_t lines = 0;
  for (*text = out; *self->at != '"'; *out++ = *self->at++) {
    if (!*self->at) return amsa_refuse(self->tables, "a quotation mark is not closed");
    self->at += self->at[0] == '\\' && (self->at[1] == '"' || self->at[1] == '\\');
    lines += *self->at == '\n';
  }
  self->tables->line += lines;
  self->at++;
  *out = '\0';
  return AMSA_OK;
}

/* Also 1/3. */
static int read_number(parser *self, const char *wanted, double *value) {
  char text[512];
  size_t length = peek(self) ? strcspn(self->at, " \t\n,{}\"") : 0;
  if (length >= sizeof text) return refuse_token(self, wanted);
  memcpy(text, self->at, length);
  text[length] = '\0';
  char *slash = strchr(text, '/');
  double below = 1;
  if (slash) *slash = '\0';
  if (!amsa_parse_real(text, value) || (slash && !amsa_parse_real(slash + 1, &below)) ||
      !isfinite(*value /= below))
    return refuse_token(self, wanted);
  self->at += length;
  return AMSA_OK;
}

static int read_count(parser *self, const char *wanted, double least, double most, int64_t *count) {
  double value = 0;
  peek(self);
  char *token = self->at;
  AMSA_TRY(read_number(self, wanted, &value));
  if (value >= least && value <= most && value == floor(value)) {
    *count = (int64_t)value;
    return AMSA_OK;
  }
  self->at = token;
  return refuse_token(self, wanted);
}

/* A list in braces. A blank label becomes its number, and a repeated one gains it. */
static int read_labels(parser *self, amsa_axis axis, int64_t *count) {
  enum { COMPARED = 2000 }; /* a longer list is beyond the solvers anyway */
  amsa_arena *arena = &self->tables->arena;
  const char **texts = NULL, *text = "";
  AMSA_TRY(expect(self, '{', "a { before the names"));
  for (*count = 0; !take(self, '}'); ++*count) {
    AMSA_TRY(read_string(self, "a name in quotation marks, or a }", &text));
    texts = amsa_arena_grow(arena, texts, *count + 1, sizeof *texts);
    bool repeated = false;
    for (int64_t i = 0; texts && i < *count && i < COMPARED; i++)
      repeated |= !strcmp(texts[i], text);
    text = !*text     ? amsa_arena_print(arena, "%" PRId64, *count + 1)
           : repeated ? amsa_arena_print(arena, "%s (%" PRId64 ")", text, *count + 1)
                      : amsa_arena_print(arena, "%s", text);
    if (!texts || !text) return amsa_check_memory(self->tables);
    texts[*count] = text;
  }
  if (*count == 0) return amsa_refuse(self->tables, "a list of names is empty");
  return amsa_set_labels(self->tables, axis, *count, texts);
}

static int read_header(parser *self) {
  const char *text = NULL;
  int64_t players = 0;
  peek(self);
  if (strncmp(self->at, "EFG", 3) == 0)
    return amsa_refuse(self->tables, "it is in extensive form; let Gambit export its strategic "
                                     "form, as .nfg");
  if (strncmp(self->at, "NFG", 3) != 0) return refuse_token(self, "NFG");
  self->at += 3;
  AMSA_TRY(expect(self, '1', "the version, 1"));
  if (!take(self, 'D')) AMSA_TRY(expect(self, 'R', "R or D"));
  AMSA_TRY(read_string(self, "the title, in quotation marks", &text));
  AMSA_TRY(read_labels(self, AMSA_AXIS_PLAYER, &players));
  if (players < 2 || players > AMSA_MAX_PLAYERS)
    return amsa_refuse(self->tables, "amsa takes 2 to %d players, not %" PRId64, AMSA_MAX_PLAYERS,
                       players);
  self->players = (int)players;
  self->profiles = 1;
  AMSA_TRY(expect(self, '{', "a { before the strategies"));
  for (int i = 0; i < players; i++) {
    AMSA_TRY(peek(self) == '{' ? read_labels(self, amsa_player_axis(i), &self->actions[i])
                               : read_count(self, "each player's number of strategies", 1,
                                            AMSA_MAX_ACTIONS, &self->actions[i]));
    self->profiles *= self->actions[i];
    AMSA_TRY(amsa_check_limit(self->tables, "profiles", (double)self->profiles, AMSA_MAX_ACTIONS));
  }
  AMSA_TRY(expect(self, '}', "a } after the last player's strategies"));
  return peek(self) == '"' ? read_string(self, "a comment", &text) : AMSA_OK;
}

static void put_profile(parser *self, int64_t profile, const double *payoffs) {
  int64_t joint = 0;
  for (int i = 0; i < self->players; profile /= self->actions[i++])
    joint = joint * self->actions[i] + profile % self->actions[i];
  for (int i = 0; i < self->players; i++) self->payoff[i * self->profiles + joint] = payoffs[i];
}

static int read_payoffs(parser *self, double *payoffs) {
  for (int i = 0; i < self->players; i++) AMSA_TRY(read_number(self, "a payoff", &payoffs[i]));
  return AMSA_OK;
}

/* Outcome 0 pays nobody anything. */
static int read_outcomes(parser *self) {
  double *outcomes = NULL;
  const char *name = NULL;
  int64_t count = 0, number = 0;
  for (;; count++) {
    outcomes = amsa_arena_grow(&self->tables->scratch, outcomes, (count + 2) * self->players,
                               sizeof(double));
    if (!outcomes) return amsa_check_memory(self->tables);
    if (take(self, '}')) break;
    AMSA_TRY(expect(self, '{', "an outcome, or a }"));
    AMSA_TRY(read_string(self, "the outcome's name, in quotation marks", &name));
    AMSA_TRY(read_payoffs(self, outcomes + (count + 1) * self->players));
    AMSA_TRY(expect(self, '}', "a } after one payoff for each player"));
  }
  memset(outcomes, 0, (size_t)self->players * sizeof *outcomes);
  for (int64_t profile = 0; profile < self->profiles; profile++) {
    AMSA_TRY(read_count(self, "the number of an outcome", 0, (double)count, &number));
    put_profile(self, profile, outcomes + number * self->players);
  }
  return AMSA_OK;
}

static int describe(amsa_game_tables *tables) {
  amsa_text text;
  AMSA_TRY(amsa_text_read(&tables->scratch, tables->path, AMSA_LARGEST_WHOLE_TEXT, &text,
                          tables->error));
  parser self = {tables, .at = text.data};
  tables->line = 1;
  AMSA_TRY(read_header(&self));
  self.payoff = AMSA_NEW(&tables->arena, double, self.players *self.profiles);
  AMSA_TRY(amsa_check_memory(tables));
  bool listed = take(&self, '{');
  if (listed) AMSA_TRY(read_outcomes(&self));
  for (int64_t profile = 0; !listed && profile < self.profiles; profile++) {
    double payoffs[AMSA_MAX_PLAYERS] = {0};
    AMSA_TRY(read_payoffs(&self, payoffs));
    put_profile(&self, profile, payoffs);
  }
  if (peek(&self))
    return amsa_refuse(tables, "it goes on after the last of its %" PRId64 " profiles",
                       self.profiles);
  return amsa_describe_normal_form(tables, self.players, self.actions, self.payoff);
}

const amsa_game_reader amsa_nfg_game_reader = {describe, amsa_load_normal_form, .indexed = true};
