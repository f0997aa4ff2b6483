/* Refusing a run that would not fit into memory, before the kernel ends it. */
#include "run/ensemble.h"
#include "solver/verdict.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>

/* The number after `label` at the start of a line of DIRECTORY/NAME, or `otherwise`. */
static double read_figure(const char *directory, const char *name, const char *label,
                          double otherwise) {
  char line[PATH_MAX + 64];
  snprintf(line, sizeof line, "%s/%s", directory, name);
  FILE *file = fopen(line, "r");
  if (!file) return otherwise;
  while (fgets(line, sizeof line, file)) {
    if (strncmp(line, label, strlen(label)) != 0) continue;
    char *start = line + strlen(label), *end = NULL;
    double figure = strtod(start, &end);
    if (end != start) otherwise = figure;
    break;
  }
  fclose(file);
  return otherwise;
}

/* The least room in a control group and those above it. The page cache gives way, so only anonymous
 * memory counts as used. */
static double room_in_groups(const char *root, const char *group, const char *limit,
                             const char *used) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s%s", root, group);
  double room = INFINITY;
  for (; strlen(path) >= strlen(root); *strrchr(path, '/') = 0)
    room = fmin(room,
                read_figure(path, limit, "", INFINITY) - read_figure(path, "memory.stat", used, 0));
  return room;
}

static double room_on_node(void) {
  double room = 1024 * read_figure("/proc", "meminfo", "MemAvailable:", INFINITY);
  FILE *file = fopen("/proc/self/cgroup", "r");
  if (!file) return room;
  char line[PATH_MAX / 2];
  while (fgets(line, sizeof line, file)) {
    line[strcspn(line, "\n")] = 0;
    const char *legacy = strstr(line, ":memory:");
    if (strncmp(line, "0::", 3) == 0)
      room = fmin(room, room_in_groups("/sys/fs/cgroup", line + 3, "memory.max", "anon "));
    if (legacy)
      room = fmin(room, room_in_groups("/sys/fs/cgroup/memory", legacy + strlen(":memory:"),
                                       "memory.limit_in_bytes", "total_rss "));
  }
  fclose(file);
  return room;
}

static double room_under_limit(int resource, const char *used) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY) return INFINITY;
  return (double)limit.rlim_cur - 1024 * read_figure("/proc/self", "status", used, 0);
}

int amsa_memory_require(const amsa_comm *world, double bytes, const char *what, const char *remedy,
                        amsa_error *error) {
  MPI_Comm node;
  double together = bytes;
  int ranks = 1, code = AMSA_OK;
  MPI_Comm_split_type(world->mpi, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &ranks);
  MPI_Allreduce(MPI_IN_PLACE, &together, 1, MPI_DOUBLE, MPI_SUM, node);
  MPI_Comm_free(&node);
  double shared = room_on_node();
  double own =
      fmin(room_under_limit(RLIMIT_AS, "VmSize:"), room_under_limit(RLIMIT_DATA, "VmData:"));
  if (together > shared)
    code = amsa_fail(error, AMSA_FAILED,
                     "not enough memory: %s needs about %.4g GB on a node with %d rank%s, and "
                     "%.4g GB is available; %s",
                     what, together / 1e9, ranks, ranks == 1 ? "" : "s", fmax(shared, 0) / 1e9,
                     remedy);
  else if (bytes > own)
    code = amsa_fail(error, AMSA_FAILED,
                     "not enough memory: %s needs about %.4g GB on a rank, and its limit (ulimit "
                     "-v, -d) leaves %.4g GB; %s",
                     what, bytes / 1e9, fmax(own, 0) / 1e9, remedy);
  return amsa_comm_agree(world, code, error);
}

double amsa_memory_for_trials(const amsa_settings *settings, const amsa_share *share) {
  if (!share->count) return 0;
  /* Array lists, names and the default history, which the solver does not count. */
  const double bookkeeping = sizeof(amsa_trial) + sizeof(amsa_record) + 20000;
  return amsa_problem_bytes(&settings->problem, share->ranks, share->count) +
         (double)share->count * bookkeeping;
}

int amsa_memory_check(const amsa_comm *world, double bytes, const amsa_settings *settings,
                      amsa_error *error) {
  const char *remedy = settings->trials > world->size ? "use more nodes or fewer trials"
                       : settings->problem.sampling.type->has_agents
                           ? "use fewer agents, or for a large game sampler.name=states, which "
                             "splits it over the ranks"
                           : "use more nodes or a smaller game";
  return amsa_memory_require(world, bytes, "the run", remedy, error);
}

int amsa_memory_check_history(const amsa_comm *world, const amsa_ensemble *ensemble,
                              const amsa_settings *settings, int64_t iteration, amsa_error *error) {
  int64_t every = settings->output.metrics_every;
  if (every == AMSA_UNSET && !settings->output.record) return AMSA_OK;
  double points = (double)amsa_count_history_points(every, iteration, settings->stop.budget);
  double width = ensemble->share.count ? (double)ensemble->records[0].width : 0;
  double bytes = points * (2 + (double)ensemble->share.count * width) * sizeof(double);
  /* The trials are allocated, but only their touched pages are missing from the room. */
  double touched = 1024 * read_figure("/proc/self", "status", "RssAnon:", 0);
  bytes += fmax(0, amsa_memory_for_trials(settings, &ensemble->share) - touched);
  amsa_error shortage = {0};
  if (!amsa_memory_require(world, bytes, "the rest of the run, with its history,",
                           "raise output.metrics_every, or keep less in output.record", &shortage))
    return AMSA_OK;
  const amsa_stop_rule *stop = &settings->stop;
  if (settings->output.record && isnan(stop->tolerance) && isnan(stop->relative) &&
      isnan(settings->stop_seconds))
    return amsa_error_copy(error, &shortage);
  amsa_note(error, "if all iterations are run there is %s", shortage.message);
  return AMSA_OK;
}
