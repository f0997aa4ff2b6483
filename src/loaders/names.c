#include "loaders/names.h"

#include <string.h>

enum { LONGEST = 60 };

static bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
static bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

static bool is_listed(const char *text, size_t length, const char *list) {
  char key[LONGEST + 3] = " ";
  size_t used = 1;
  for (size_t i = 0; i < length && used <= LONGEST; i++) {
    char c = is_upper(text[i]) ? (char)(text[i] + 32) : text[i];
    if (is_lower(c) || (c >= '0' && c <= '9') || c == '\'') key[used++] = c;
  }
  key[used] = ' ';
  return used > 1 && strstr(list, key);
}

bool amsa_name_is(const char *name, const char *list) {
  return is_listed(name, strcspn(name, "(["), list);
}

bool amsa_name_has(const char *name, const char *list) {
  for (size_t length = 0; *name; name += length ? length : 1) {
    for (length = 0; is_upper(name[length]);) length++;
    while (is_lower(name[length])) length++;
    if (is_listed(name, length, list)) return true;
    if (length > 2 && name[length - 1] == 's' && is_listed(name, length - 1, list)) return true;
  }
  return false;
}
