/* Any bytes are a config file, and their first line an assignment. What is accepted must print as
 * YAML that reads back to the same settings. */
#include "base/text.h"
#include "sample_options.h"

#include <stdlib.h>
#include <string.h>

static void check_round_trip(amsa_config *config) {
  amsa_config *again = amsa_config_create();
  amsa_error error = {0};
  sample values;
  const char *yaml = amsa_config_resolved(config, NULL);
  if (amsa_config_read_text(again, yaml, "resolved", "/", &error) ||
      bind_sample(again, &values, &error) || strcmp(yaml, amsa_config_resolved(again, NULL)) != 0) {
    fprintf(stderr, "%s\n%s\n", yaml, error.message);
    abort();
  }
  amsa_config_destroy(again);
}

static void check(const char *text, bool is_assignment) {
  amsa_config *read = amsa_config_create(), *config = amsa_config_create();
  amsa_error error = {0};
  sample values;
  int code = is_assignment ? amsa_config_assign(read, text, &error)
                           : amsa_config_read_text(read, text, "file", "/", &error);
  if (!code) code = amsa_config_merge(config, read, &error);
  amsa_config_destroy(read);
  if (!code) code = bind_sample(config, &values, &error);
  if (!code) check_round_trip(config);
  if (code && (code != AMSA_BAD_INPUT || !*error.message || strchr(error.message, '\n'))) abort();
  amsa_config_destroy(config);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  amsa_arena arena = {0};
  amsa_error error = {0};
  amsa_text text;
  if (amsa_text_decode(&arena, bytes, (int64_t)size, &text, &error) == AMSA_OK) {
    check(text.data, false);
    text.data[strcspn(text.data, "\n")] = '\0';
    check(text.data, true);
  }
  amsa_arena_release(&arena);
  return 0;
}
