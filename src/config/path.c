#include "config/path.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *amsa_real_folder(const char *file, char folder[PATH_MAX]) {
  char real[PATH_MAX];
  if (!realpath(file, real)) snprintf(real, sizeof real, "%s", file);
  const char *above = dirname(real);
  if (!realpath(above, folder)) snprintf(folder, PATH_MAX, "%s", above);
  return folder;
}

/* What follows an absolute folder in `path`, or NULL if that lies elsewhere. */
static const char *below(const char *folder, const char *path) {
  size_t length = folder[1] ? strlen(folder) : 0;
  return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

/* Writes the way from `folder` to the absolute `path`, and returns how often it steps up. */
static int find_way(const char *folder, const char *path, char way[AMSA_PATH_TEXT]) {
  char copy[PATH_MAX], home[PATH_MAX], *end = way;
  snprintf(copy, sizeof copy, "%s", folder);
  char *common = copy;
  for (; *common == '/' && !below(common, path); common = dirname(common)) end = stpcpy(end, "../");
  const char *rest = *common == '/' ? below(common, path) : path, *user = getenv("HOME");
  /* As a setting, either would mean something else. */
  if (end == way && (*rest == '~' || strcasecmp(rest, "auto") == 0)) end = stpcpy(end, "./");
  stpcpy(end, rest);
  int steps = 0;
  for (const char *up = way; (up = strstr(up, "../")); up++) steps++;
  if (steps && user && realpath(user, home) && below(home, path) && below(common, home))
    snprintf(way, AMSA_PATH_TEXT, "~/%s", below(home, path));
  return steps;
}

/* A symbolic link may lead into the result's folder or out of it, so the path is tried with each of
 * its beginnings resolved. The way that stays nearest wins. */
const char *amsa_relative_path(const char *path, const char *result, char text[AMSA_PATH_TEXT]) {
  char folder[PATH_MAX], typed[PATH_MAX], start[PATH_MAX], real[PATH_MAX];
  amsa_real_folder(result, folder);
  snprintf(typed, sizeof typed, "%s%s", *path == '/' ? "" : "./", path);
  snprintf(text, AMSA_PATH_TEXT, "%s", path);
  int fewest = INT_MAX;
  for (const char *slash = strchr(typed, '/'); slash; slash = strchr(slash + 1, '/')) {
    char whole[2 * PATH_MAX], way[AMSA_PATH_TEXT];
    snprintf(start, sizeof start, "%.*s", (int)(slash - typed) + 1, typed);
    if (!realpath(start, real)) break;
    snprintf(whole, sizeof whole, "%s/%s", real[1] ? real : "", slash + strspn(slash, "/"));
    int steps = find_way(folder, whole, way);
    if (steps > fewest || (steps == fewest && (!steps || strlen(way) >= strlen(text)))) continue;
    fewest = steps;
    stpcpy(text, way);
  }
  return text;
}
