/* Reading a network and its trips in the TNTP format. A line is a <TAG> with a value, a comment
 * after
 * ~, or data. The readers write into their texts. */
#ifndef AMSA_GAMES_TNTP_H
#define AMSA_GAMES_TNTP_H

#include "roads.h"

#include <amsa/text.h>

#include <string.h>
#include <strings.h>

enum { MOST_NODES = 10000000 };
enum { FROM, TO, CAPACITY, LENGTH, FREE_FLOW_TIME, B, POWER, SPEED, TOLL, COLUMNS };
enum { LINK_COUNT, FIRST_THROUGH, TOTAL_FLOW, TOLL_FACTOR, DISTANCE_FACTOR, TAGS };

typedef struct tntp_file {
  const char *path;
  char *rest;
  int line;
  double tag[TAGS]; /* NaN if it is not given */
  amsa_error *error;
} tntp_file;

#define TNTP_REFUSE(file, format, ...)                                                          \
  (amsa_fail((file)->error, AMSA_BAD_INPUT, "%s, line %d: " format, (file)->path, (file)->line, \
             __VA_ARGS__),                                                                      \
   AMSA_BAD_INPUT)

static inline tntp_file tntp_open(const char *path, char *text, amsa_error *error) {
  for (char *space = text; (space = strstr(space, "\xc2\xa0"));) memset(space, ' ', 2);
  return (tntp_file){path, text, 0, {NAN, NAN, NAN, NAN, NAN}, error};
}

/* Cuts the next word off a line, or returns NULL. */
static inline char *tntp_word(char **line, const char *separators) {
  char *word = *line + strspn(*line, separators);
  *line = word + strcspn(word, separators);
  if (**line) *(*line)++ = 0;
  return *word ? word : NULL;
}

static inline int tntp_number(const tntp_file *file, const char *word, const char *what,
                              double *value) {
  if (!word) return TNTP_REFUSE(file, "%s is missing", what);
  if (amsa_read_number(word, value) && *value >= 0) return AMSA_OK;
  return TNTP_REFUSE(file, "%s is '%.40s'; it must be a number of at least 0%s", what, word,
                     strchr(word, ',') ? ", with a decimal point and no commas" : "");
}

static inline int tntp_node(const tntp_file *file, const char *word, const char *what, int *node) {
  double value = 0;
  if (tntp_number(file, word, what, &value)) return AMSA_BAD_INPUT;
  if (value < 1 || value > MOST_NODES || value != floor(value))
    return TNTP_REFUSE(file, "%s is %.40s; nodes count from 1 to %d", what, word, MOST_NODES);
  *node = (int)value;
  return AMSA_OK;
}

static inline int tntp_tag(tntp_file *file, char *line) {
  static const char *const names[TAGS] = {"<NUMBER OF LINKS>", "<FIRST THRU NODE>",
                                          "<TOTAL OD FLOW>", "<TOLL FACTOR>", "<DISTANCE FACTOR>"};
  for (int i = 0; i < TAGS; i++) {
    if (strncasecmp(line, names[i], strlen(names[i])) != 0) continue;
    line += strlen(names[i]);
    return tntp_number(file, tntp_word(&line, " \t;"), names[i], &file->tag[i]);
  }
  return AMSA_OK;
}

/* Sets the next line of data, or NULL at the end. */
static inline int tntp_line(tntp_file *file, char **line) {
  while (*file->rest) {
    *line = file->rest;
    file->rest += strcspn(file->rest, "\n");
    if (*file->rest) *file->rest++ = 0;
    file->line++;
    (*line)[strcspn(*line, "~#")] = 0;
    *line += strspn(*line, " \t;\f\x1a");
    if (**line == '<' && tntp_tag(file, *line)) return AMSA_BAD_INPUT;
    if (**line && **line != '<') return AMSA_OK;
  }
  *line = NULL;
  return AMSA_OK;
}

static inline size_t count_of(const char *text, const char *characters) {
  size_t count = 1;
  for (; *text; text++) count += strchr(characters, *text) != NULL;
  return count;
}

/* `factor` holds the costs of a unit of toll and of length; NaN leaves one to the file. */
static inline int tntp_link(const tntp_file *file, char *line, const double factor[2], road *link) {
  static const char *const names[COLUMNS] = {"the first node", "the second node",    "the capacity",
                                             "the length",     "the free-flow time", "b",
                                             "the power",      "the speed",          "the toll"};
  double value[COLUMNS] = {0};
  char *end = strchr(line, ';');
  if (end && end[strspn(end, "; \t")])
    return TNTP_REFUSE(
        file, "%s", "it goes on after a ';'; give a link a line, with blanks between its numbers");
  for (int i = 0; i < COLUMNS; i++) {
    const char *word = tntp_word(&line, " \t;");
    if (!word && i > POWER) break;
    if (i <= TO ? tntp_node(file, word, names[i], i == TO ? &link->to : &link->from)
                : tntp_number(file, word, names[i], &value[i]))
      return AMSA_BAD_INPUT;
  }
  link->free = value[FREE_FLOW_TIME];
  link->rise = value[FREE_FLOW_TIME] * value[B];
  link->capacity = value[CAPACITY];
  link->power = value[POWER];
  if (link->power == 0) link->free += link->rise, link->rise = 0;
  for (int i = 0; i < 2; i++)
    link->free += value[i ? LENGTH : TOLL] *
                  fmax(isnan(factor[i]) ? file->tag[TOLL_FACTOR + i] : factor[i], 0);
  if (link->rise > 0 && (link->capacity == 0 || link->power < 1))
    return TNTP_REFUSE(file, "%s",
                       "a link whose b is not 0 needs a capacity, and a power of at least 1");
  return AMSA_OK;
}

static inline int tntp_read_links(network *net, const char *path, char *text,
                                  const double factor[2], amsa_error *error) {
  tntp_file file = tntp_open(path, text, error);
  net->link = calloc(count_of(text, "\n"), sizeof(road));
  if (!net->link) return out_of_memory(error);
  for (char *line;;) {
    if (tntp_line(&file, &line)) return AMSA_BAD_INPUT;
    if (!line) break;
    if (!net->links && strncasecmp(line, "origin", 6) == 0)
      return TNTP_REFUSE(&file, "%s", "these are trips, not links; give the file as game.trips");
    if (!net->links && strncasecmp(line, "init", 4) == 0) continue; /* the header, without its ~ */
    road *link = &net->link[net->links++];
    if (tntp_link(&file, line, factor, link)) return AMSA_BAD_INPUT;
    net->nodes = (int)fmax(net->nodes, fmax(link->from, link->to));
  }
  net->first_through = (int)fmin(fmax(file.tag[FIRST_THROUGH], 1), MOST_NODES + 1);
  if (!net->links) return amsa_fail(error, AMSA_BAD_INPUT, "%s: it has no links", path);
  if (!isnan(file.tag[LINK_COUNT]) && file.tag[LINK_COUNT] != net->links)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: it has %d links, but its <NUMBER OF LINKS> is %g",
                     path, net->links, file.tag[LINK_COUNT]);
  return network_connect(net, error);
}

/* A line of entries "DESTINATION : TRIPS;". A trip within a zone takes no road. */
static inline int tntp_entries(const tntp_file *file, char *line, int origin, network *net,
                               double *total) {
  for (char *entry; (entry = tntp_word(&line, ";"));) {
    if (!entry[strspn(entry, " \t")]) continue;
    if (!origin || count_of(entry, ":") != 2)
      return TNTP_REFUSE(file, "%s",
                         "trips are listed as 'Origin 1' and then '2 : 100.0; 3 : 50.0;'");
    trip pair = {.from = origin};
    if (tntp_node(file, tntp_word(&entry, " \t:"), "the destination", &pair.to) ||
        tntp_number(file, tntp_word(&entry, " \t:"), "the number of trips", &pair.count))
      return AMSA_BAD_INPUT;
    if (tntp_word(&entry, " \t"))
      return TNTP_REFUSE(file, "%s", "a ';' is missing after a number of trips");
    *total += pair.count;
    if (pair.count == 0 || pair.from == pair.to) continue;
    if (pair.from > net->nodes || pair.to > net->nodes)
      return TNTP_REFUSE(file, "there are trips from %d to %d, but the network has %d nodes",
                         pair.from, pair.to, net->nodes);
    net->pair[net->pairs++] = pair;
  }
  return AMSA_OK;
}

static inline int by_origin_and_destination(const void *left, const void *right) {
  const trip *a = left, *b = right;
  return a->from != b->from ? a->from - b->from : a->to - b->to;
}

static inline int tntp_check_trips(network *net, const char *path, amsa_error *error) {
  if (!net->pairs)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: it has no trips between zones", path);
  qsort(net->pair, (size_t)net->pairs, sizeof(trip), by_origin_and_destination);
  for (int i = 0; i < net->pairs; i++) {
    const trip *pair = &net->pair[i];
    if (is_new_origin(net, i)) network_search(net, pair->from);
    const char *fault = i && !by_origin_and_destination(pair - 1, pair) ? "are listed twice"
                        : isinf(net->distance[pair->to])                ? "have no route"
                                                                        : NULL;
    if (fault)
      return amsa_fail(error, AMSA_BAD_INPUT, "%s: the trips from %d to %d %s", path, pair->from,
                       pair->to, fault);
    net->trips += pair->count;
  }
  return AMSA_OK;
}

static inline int tntp_read_trips(network *net, const char *path, char *text, amsa_error *error) {
  tntp_file file = tntp_open(path, text, error);
  net->pair = calloc(count_of(text, ":"), sizeof(trip));
  if (!net->pair) return out_of_memory(error);
  double total = 0;
  int origin = 0;
  for (char *line;;) {
    if (tntp_line(&file, &line)) return AMSA_BAD_INPUT;
    if (!line) break;
    if (strncasecmp(line, "origin", 6) == 0) {
      line += 6;
      if (tntp_node(&file, tntp_word(&line, " \t:;"), "the origin", &origin)) return AMSA_BAD_INPUT;
    }
    if (tntp_entries(&file, line, origin, net, &total)) return AMSA_BAD_INPUT;
  }
  if (fabs(total - file.tag[TOTAL_FLOW]) > 1e-3 * total)
    return amsa_fail(
        error, AMSA_BAD_INPUT,
        "%s: its trips sum to %.9g, but its <TOTAL OD FLOW> is %.9g; correct or remove that", path,
        total, file.tag[TOTAL_FLOW]);
  return tntp_check_trips(net, path, error);
}

#endif
