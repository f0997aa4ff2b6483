/* Traffic assignment. A state is an origin and a destination, an action is a route between them,
 * and the aggregates are the links' flows. A driver pays the sum over the route of
 *
 *   free-flow time (1 + b (flow / capacity)^power) + toll_factor toll + distance_factor length
 *
 * The equilibrium is Wardrop's. */
#include "routes.h"
#include "tntp.h"

enum { TOTAL_COST, SAVING, FIRST_EXTERNALITY, NAME_SIZE = 48 };

typedef struct parameters {
  const char *network_file, *trips_file;
  double demand, factor[2];
  int64_t width;
  network net;
  route *routes; /* [pair][width] */
  char (*texts)[NAME_SIZE];
  const char **names; /* of the outputs */
} parameters;

static const amsa_option options[] = {
    {"network", AMSA_PATH, offsetof(parameters, network_file), NULL, NULL,
     "The links, as a TNTP file; by default Braess's network"},
    {"trips", AMSA_PATH, offsetof(parameters, trips_file), NULL, NULL, "The trips, as a TNTP file"},
    {"demand", AMSA_REAL, offsetof(parameters, demand), "1", "(0,1e12]", "A factor on all trips"},
    {"toll_factor", AMSA_REAL, offsetof(parameters, factor[0]), NULL, "[0,inf)",
     "Cost of a unit of a link's toll; by default the file's, or 0"},
    {"distance_factor", AMSA_REAL, offsetof(parameters, factor[1]), NULL, "[0,inf)",
     "Cost of a unit of its length; likewise"},
    {"routes", AMSA_INTEGER, offsetof(parameters, width), "16", "[1,1000]",
     "The most routes between two zones"},
    {0}};

static const char externality[] = "externality ";

static int read_network(parameters *game, amsa_error *error) {
  char braess[] = "1 2 1 0 1e-12 1e12 1\n1 3 1 0 1 0 1\n2 3 1 0 0 0 1\n2 4 1 0 1 0 1\n"
                  "3 4 1 0 1e-12 1e12 1\n";
  char one_trip[] = "Origin 1\n4 : 1;\n", *links = NULL, *trips = NULL;
  const char *path = game->network_file;
  if (!path != !game->trips_file)
    return amsa_fail(error, AMSA_BAD_INPUT, "game.%s: it is missing; a network needs both files",
                     path ? "trips" : "network");
  int code = path ? amsa_read_text(path, &links, error) : AMSA_OK;
  if (!code && path) code = amsa_read_text(game->trips_file, &trips, error);
  if (!code) code = tntp_read_links(&game->net, path, path ? links : braess, game->factor, error);
  if (!code) code = tntp_read_trips(&game->net, game->trips_file, path ? trips : one_trip, error);
  free(links);
  free(trips);
  return code;
}

/* A link is "1-2", and a second one between those nodes "1-2 (2)". */
static int name_outputs(parameters *game, amsa_error *error) {
  const network *net = &game->net;
  game->texts = calloc((size_t)net->links, NAME_SIZE);
  game->names = (const char **)calloc((size_t)net->links + FIRST_EXTERNALITY, sizeof(char *));
  if (!game->texts || !game->names) return out_of_memory(error);
  game->names[TOTAL_COST] = "total_cost";
  game->names[SAVING] = "saving";
  for (int k = 0; k < net->links; k++) {
    const road *link = &net->link[k];
    int number = 1;
    for (int j = net->first_link[link->from]; j != k; j = net->link[j].next)
      number += net->link[j].to == link->to;
    snprintf(game->texts[k], NAME_SIZE, number > 1 ? "%s%d-%d (%d)" : "%s%d-%d", externality,
             link->from, link->to, number);
    game->names[FIRST_EXTERNALITY + k] = game->texts[k];
  }
  return AMSA_OK;
}

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  parameters *game = data;
  network *net = &game->net;
  if (read_network(game, error) || name_outputs(game, error)) return error->code;
  for (int i = 0; i < net->pairs; i++) net->pair[i].count *= game->demand;
  net->trips *= game->demand;
  info->states = net->pairs;
  info->actions = (int)game->width;
  info->successors = 1;
  info->aggregates = net->links;
  info->aggregation = AMSA_BY_ACTION;
  info->reward_sees = AMSA_SEES_AGGREGATES;
  info->outputs = FIRST_EXTERNALITY + net->links;
  info->output_names = game->names;
  info->concave_welfare = true;
  return AMSA_OK;
}

static int load(void *data, int64_t first, int64_t count, amsa_error *error) {
  (void)first, (void)count;
  parameters *game = data;
  if (game->routes) return AMSA_OK;
  game->routes = calloc((size_t)(game->net.pairs * game->width), sizeof(route));
  if (!game->routes) return out_of_memory(error);
  return find_routes(&game->net, (int)game->width, game->routes, error);
}

static void release(void *data) {
  parameters *game = data;
  for (int64_t i = 0; game->routes && i < game->net.pairs * game->width; i++)
    free(game->routes[i].link);
  free(game->routes);
  free(game->texts);
  free((void *)game->names);
  network_release(&game->net);
}

static const route *route_of(const parameters *game, int64_t state, int action) {
  return &game->routes[state * game->width + action];
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  const network *net = &((const parameters *)data)->net;
  for (int i = 0; i < count; i++) mass[i] = net->pair[first + i].count / net->trips;
}

static int legal(const void *data, int64_t state, int population, int action) {
  (void)population;
  return route_of(data, state, action)->link != NULL;
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)population;
  const parameters *game = data;
  const route *way = route_of(game, state, action);
  for (int i = 0; i < way->length; i++) index[i] = way->link[i], weight[i] = game->net.trips;
  return way->length;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const parameters *game = data;
  const route *way = route_of(game, first, 0);
  for (int64_t row = 0; row < count * game->width; row++, way++)
    for (int i = 0; i < way->length; i++) {
      const road *link = &game->net.link[way->link[i]];
      out[row] -= link->free + road_delay(link, field->aggregates[way->link[i]]);
    }
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)data, (void)field, (void)action;
  return move_to(state, next, probability);
}

/* `saving` is the mean driver's from the best route in the whole network, listed or not. */
static void outputs(const void *data, const amsa_field *field, double *out) {
  const network *net = &((const parameters *)data)->net;
  out[TOTAL_COST] = 0;
  for (int k = 0; k < net->links; k++) {
    double delay = road_delay(&net->link[k], field->aggregates[k]);
    net->cost[k] = net->link[k].free + delay;
    out[TOTAL_COST] += field->aggregates[k] * net->cost[k];
    out[FIRST_EXTERNALITY + k] = net->link[k].power * delay;
  }
  out[SAVING] = find_saving(net, field->aggregates) / net->trips;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const parameters *game = data;
  if (axis == AMSA_AXIS_AGGREGATE)
    return text_label(game->texts[index] + sizeof externality - 1, text, size);
  if (axis != AMSA_AXIS_STATE) return AMSA_NO_LABEL;
  snprintf(text, size, "%d to %d", game->net.pair[index].from, game->net.pair[index].to);
  return AMSA_TEXT_LABEL;
}

static void action_name(const void *data, int64_t state, int action, char *text, size_t size) {
  const parameters *game = data;
  const route *way = route_of(game, state, action);
  text[0] = 0;
  if (!way->link) return;
  snprintf(text, size, "%d", game->net.pair[state].from);
  for (int i = 0; i < way->length; i++) {
    const char *rest = strchr(game->texts[way->link[i]], '-');
    snprintf(text + strlen(text), size - strlen(text), "%s", rest);
  }
}

AMSA_GAME(routing) = {
    AMSA_GAME_HEADER,
    .name = "routing",
    .summary = "Drivers choose routes through a congested road network, from TNTP files",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .horizon = 1,
    .setup = setup,
    .load = load,
    .release = release,
    .initial = initial,
    .legal = legal,
    .reward = reward,
    .transition = transition,
    .aggregate = aggregate,
    .label = label,
    .outputs = outputs,
    .action_name = action_name,
};
