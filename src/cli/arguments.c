/* A command's flags, words and settings. */
#include "cli.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int amsa_cli_misuse(const amsa_cli *cli, amsa_error *error, const char *format, ...) {
  char cause[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  return amsa_fail(error, AMSA_BAD_INPUT, "%s (usage: amsa %s%s%s)", cause, cli->command->name,
                   cli->command->usage[0] ? " " : "", cli->command->usage);
}

/* The position of the flag whose name is the first `length` characters of `word`, or -1. */
static int find_flag(const amsa_command *command, const char *word, size_t length) {
  for (int i = 0; i < AMSA_MAX_FLAGS && command->flags[i].name; i++)
    if (strncmp(command->flags[i].name, word, length) == 0 && !command->flags[i].name[length])
      return i;
  return -1;
}

static int refuse_flag(const amsa_cli *cli, const char *word, amsa_error *error) {
  const char *names[AMSA_MAX_FLAGS + 1] = {0};
  for (int i = 0; i < AMSA_MAX_FLAGS; i++) names[i] = cli->command->flags[i].name;
  const char *nearest = amsa_nearest_word(word, names);
  if (nearest)
    return amsa_cli_misuse(cli, error, "%s: there is no such flag; did you mean %s?", word,
                           nearest);
  return amsa_cli_misuse(cli, error, "%s: there is no such flag%s", word,
                         strpbrk(word, ".=") ? "; a setting is KEY=VALUE, without dashes" : "");
}

/* Takes --flag, --flag=VALUE or --flag VALUE at arguments[*at]. */
static int take_flag(amsa_cli *cli, int count, char **arguments, int *at, amsa_error *error) {
  const char *word = arguments[*at];
  size_t length = strcspn(word, "=");
  int index = find_flag(cli->command, word, length);
  if (index < 0) return refuse_flag(cli, word, error);
  const amsa_flag *flag = &cli->command->flags[index];
  const char *value = word[length] ? word + length + 1 : NULL;
  if (!flag->value && value) return amsa_cli_misuse(cli, error, "%s takes no value", flag->name);
  if (flag->value && !value && *at + 1 < count && strncmp(arguments[*at + 1], "--", 2) != 0)
    value = arguments[++*at];
  if (flag->value && (!value || !value[0]))
    return amsa_cli_misuse(cli, error, "%s needs %s after it", flag->name, flag->value);
  if (flag->value && cli->values[index])
    return amsa_cli_misuse(cli, error, "%s is given twice", flag->name);
  cli->values[index] = flag->value ? value : flag->name;
  return AMSA_OK;
}

int amsa_cli_parse(amsa_cli *cli, int count, char **arguments, amsa_error *error) {
  cli->words = arguments;
  bool only_words = false;
  for (int at = 0; at < count; at++) {
    if (only_words || arguments[at][0] != '-')
      cli->words[cli->count++] = arguments[at];
    else if (strcmp(arguments[at], "--") == 0)
      only_words = true;
    else
      AMSA_TRY(take_flag(cli, count, arguments, &at, error));
  }
  if (amsa_cli_flag(cli, "--force") && amsa_cli_flag(cli, "--continue"))
    return amsa_cli_misuse(cli, error, "give --continue or --force, not both");
  return AMSA_OK;
}

const char *amsa_cli_flag(const amsa_cli *cli, const char *name) {
  int index = find_flag(cli->command, name, strlen(name));
  return index < 0 ? NULL : cli->values[index];
}

/* A path may have an equals sign too, as in runs/eta=2/config.yaml. */
static bool is_assignment(const char *word) {
  return word[strcspn(word, "=/")] == '=' && access(word, F_OK) != 0;
}

/* A game or a result in the place of a config. */
static int check_is_config(const amsa_cli *cli, const char *path, amsa_error *error) {
  const char *dot = strrchr(path, '.'), *ending = dot ? dot : "";
  if (strcmp(ending, ".so") == 0)
    return amsa_cli_misuse(cli, error, "%s: this is no config; write game.plugin=%s", path, path);
  if (strcmp(ending, ".csv") == 0)
    return amsa_cli_misuse(cli, error, "%s: this is no config; write game.file=%s", path, path);
  if (strcmp(ending, ".h5") != 0 && strcmp(ending, ".hdf5") != 0) return AMSA_OK;
  return amsa_cli_misuse(cli, error,
                         "%s: this is no config; write game.file=%s for a game, and use `amsa "
                         "resume` or `amsa evaluate --policy` for a result",
                         path, path);
}

/* Leaves only the assignments, in their order, in `words`. */
static int find_config(const amsa_cli *cli, char **words, int *count, const char **file,
                       amsa_error *error) {
  int given = *count;
  *count = 0;
  for (int i = 0; i < given; i++) {
    char *word = words[i];
    if (is_assignment(word)) {
      words[(*count)++] = word;
      continue;
    }
    if (*file || (i > 0 && access(word, F_OK) != 0))
      return amsa_cli_misuse(cli, error, "%s: expected KEY=VALUE; quote a value that has spaces",
                             word);
    AMSA_TRY(check_is_config(cli, word, error));
    *file = word;
  }
  return AMSA_OK;
}

int amsa_cli_read_settings(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  const char *complaint = cli->command->without_result, *file = NULL;
  int first = complaint != NULL, count = cli->count - first;
  bool lacks_result = complaint && (count < 0 || is_assignment(cli->words[0]));
  AMSA_TRY(amsa_agree(MPI_COMM_WORLD,
                      lacks_result ? amsa_cli_misuse(cli, error, "%s", complaint) : AMSA_OK,
                      error));
  int code = find_config(cli, cli->words + first, &count, &file, error);
  /* A bad assignment before a word that was refused is the likelier cause, and replaces it. */
  AMSA_TRY(amsa_run_set_all(run, count, (const char *const *)cli->words + first, error));
  AMSA_TRY(amsa_agree(MPI_COMM_WORLD, code, error));
  return file ? amsa_run_read_file(run, file, error) : AMSA_OK;
}

int amsa_cli_integer(const amsa_cli *cli, const char *name, int64_t least, int64_t most,
                     int64_t *value, amsa_error *error) {
  const char *text = amsa_cli_flag(cli, name);
  char *end = NULL;
  *value = text ? strtoll(text, &end, 10) : AMSA_UNSET;
  if (!text || (!*end && *value >= least && *value <= most)) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: %s is not a whole number from %" PRId64 " to %" PRId64, name, text, least,
                   most);
}
