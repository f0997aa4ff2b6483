/* What may differ between a saved run and the run that goes on with it. */
#include "run/run.h"
#include "storage/digest.h"

#include <strings.h>

/* The digest that a list has for a key, or NULL. */
static const char *digest_in(const char *list, const char *key) {
  size_t length = strlen(key);
  for (const char *line = list; line; line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL)
    if (strncasecmp(line, key, length) == 0 && line[length] == '=') return line + length + 1;
  return NULL;
}

typedef struct comparison {
  const amsa_run *run;
  const amsa_result_header *header;
  const char *path;
  amsa_config *before, *after;
  bool ending_changed;
} comparison;

static int compare_key(comparison *self, const char *key, amsa_error *error) {
  const char *before = amsa_setting_text(self->before, key);
  const char *after = amsa_setting_text(self->after, key);
  bool game = amsa_key_is_within(key, "game");
  const char *saved =
      digest_in(game ? self->header->game_fingerprint : self->header->system_fingerprint, key);
  const char *found =
      digest_in(game ? self->run->game_fingerprint : self->run->system_fingerprint, key);
  if (saved && found) {           /* a file may move, but not change */
    char alone[AMSA_DIGEST_SIZE]; /* format 1 left out the files from which a game takes values */
    if (self->header->format == 1 && strcasecmp(key, "game.file") == 0) {
      AMSA_TRY(amsa_fingerprint(self->run->settings.source.file, alone, error));
      found = alone;
    }
    if (strncmp(saved, found, AMSA_DIGEST_SIZE - 1) == 0) return AMSA_OK;
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: %s has changed since %s was made from it; put the original back, or "
                     "begin a new run from this result with start.policy or start.file",
                     key, after, self->path);
  }
  if ((before && after && strcmp(before, after) == 0) || amsa_key_is_within(key, "output") ||
      amsa_key_is_within(key, "stop.seconds"))
    return AMSA_OK;
  self->ending_changed = true;
  if (amsa_key_is_within(key, "stop") || amsa_key_is_within(key, "metrics")) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: it cannot change on resume (it is %.80s in %s, and %.80s now); begin a new "
                   "run from this result with start.policy or start.file",
                   key, before ? before : "not set", self->path, after ? after : "not set");
}

/* The keys that the user gave come first, so that the message names a cause and not its effects. */
static int compare(comparison *self, const amsa_input *given, amsa_error *error) {
  const char *resolved = amsa_config_resolved(self->run->settings.config);
  if (!self->before || !self->after || !resolved)
    return amsa_fail(error, AMSA_FAILED, "out of memory");
  AMSA_TRY(amsa_config_read_text(self->before, self->header->config, self->path, ".", error));
  AMSA_TRY(amsa_config_read_text(self->after, resolved, "settings", ".", error));
  const amsa_config *lists[] = {given->overrides, given->base, self->after, self->before};
  for (int list = 0; list < 4; list++)
    for (int i = 0; i < amsa_config_count(lists[list]); i++) {
      const char *key = amsa_config_key(lists[list], i);
      if (amsa_setting_text(self->before, key) || amsa_setting_text(self->after, key))
        AMSA_TRY(compare_key(self, key, error));
    }
  return AMSA_OK;
}

int amsa_run_compare(amsa_run *run, const amsa_result *result, const char *path,
                     bool *ending_changed, amsa_error *error) {
  comparison self = {run, &result->header, path, amsa_config_create(), amsa_config_create(), false};
  int code = run->world.rank == 0 ? compare(&self, &run->input, error) : AMSA_OK;
  amsa_config_destroy(self.before);
  amsa_config_destroy(self.after);
  *ending_changed = amsa_comm_any(&run->world, self.ending_changed);
  return amsa_comm_agree(&run->world, code, error);
}
