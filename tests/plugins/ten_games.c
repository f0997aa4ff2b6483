/* Ten mean-field games of kinds on which the learner was not tuned; game.which picks one. */
#include <amsa/game.h>

/* Where an agent is, and what it does and sees. */
typedef struct {
  int s, a, time, population;
  const double *z;
  double own, other; /* the masses in its state */
} agent;

typedef struct {
  int64_t *next;
  double *chance;
  int count, states;
} row;

static void go(row *to, int state, double chance) {
  to->next[to->count] = state < 0 ? 0 : state >= to->states ? to->states - 1 : state;
  to->chance[to->count++] = chance;
}

/* Each returns the reward, and lists the moves. */

/* Workers climb a ladder of wages; others' search crowds out their own. */
static double jobs(agent me, row *to) {
  double offer = 0.25 * me.a / (1 + 2 * me.z[0]), fired = 0.03;
  go(to, 0, fired);
  for (int wage = 1; wage < 10; wage++) go(to, wage > me.s ? wage : me.s, offer / 9);
  go(to, me.s, 1 - fired - offer);
  return (me.s ? 0.6 + 0.1 * me.s : 0.4) - 0.04 * me.a * me.a;
}

/* Cars charge over a day, at a price that rises with the load. */
static double charging(agent me, row *to) {
  double driven = me.time % 12 >= 7 && me.time % 12 <= 9 ? 0.7 : 0.1;
  go(to, me.s + me.a - 2, driven);
  go(to, me.s + me.a, 1 - driven);
  return -me.a * (0.1 + 0.02 * (me.time % 8) + 0.5 * me.z[0]) - (me.s < 2 ? 3 * driven : 0);
}

/* Engines wear, and may be serviced or replaced in a shop that others also use. */
static double engines(agent me, row *to) {
  int from = me.a == 2 ? 0 : me.a == 1 ? me.s - 5 : me.s;
  go(to, from, 0.35), go(to, from + 1, 0.5), go(to, from + 2, 0.15);
  return -0.002 * me.s * me.s - (me.a == 2 ? 5 : me.a) * (1 + 4 * me.z[0]);
}

/* Shops order stock, at a wholesale price that rises with all orders. */
static double inventory(agent me, row *to) {
  static const double demand[] = {0.15, 0.3, 0.3, 0.15, 0.1};
  double sold = 0;
  for (int d = 0; d < 5; d++) {
    int served = d < me.s ? d : me.s;
    go(to, me.s - served + 2 * me.a, demand[d]);
    sold += demand[d] * served;
  }
  return 3 * sold - 0.1 * me.s - (me.a > 0) - 2 * me.a * (0.5 + me.z[0]);
}

/* Radios send their packets on one channel, where signals collide. */
static double channel(agent me, row *to) {
  double sent = me.s ? me.a / 4.0 * amsa_exp(-1.5 * me.z[0]) : 0, arrival = 0.15;
  go(to, me.s + 1, arrival * (1 - sent));
  go(to, me.s - 1, (1 - arrival) * sent);
  go(to, me.s, arrival * sent + (1 - arrival) * (1 - sent));
  return -0.15 * me.s - 0.12 * me.a * me.a / 4;
}

/* Users learn a technology that is worth more the more have it. It is not monotone. */
static double adoption(agent me, row *to) {
  go(to, me.s + 1, 0.3 * me.a), go(to, me.s - 1, 0.12), go(to, me.s, 0.88 - 0.3 * me.a);
  return me.s / 7.0 * (0.2 + me.z[0]) - 0.15 * me.a * me.a;
}

/* Taxis cruise between 12 zones, and find a fare less often among other taxis. */
static double taxis(agent me, row *to) {
  double calls = 0.01 + 0.01 * (me.s * 7 % 5), hired = calls / (calls + me.own + 0.005);
  for (int zone = 0; zone < 12; zone += 3) go(to, (zone + me.s / 4) % 12, hired / 4);
  go(to, (me.s + 11 + me.a) % 12, 1 - hired);
  return hired * (2 + me.s % 3) - (me.a == 1 ? 0 : 0.1);
}

/* Traders sell their shares before the close; all sales press the price, and some orders fail. */
static double liquidation(agent me, row *to) {
  go(to, me.s - me.a, 0.8), go(to, me.s, 0.2);
  return -0.05 * me.a * me.a - 0.004 * me.s * me.s - 0.05 * me.s * me.z[0] -
         (me.time == 14 ? 0.5 * (me.s - me.a) : 0);
}

/* Two groups live along a street; each pays rent for all, and minds the other. */
static double street(agent me, row *to) {
  go(to, me.s + me.a - 1, 0.85), go(to, me.s - 1, 0.075), go(to, me.s + 1, 0.075);
  double away = (me.s - (me.population ? 9 : 5)) / 15.0;
  return -4 * away * away - 5 * me.own - 3 * me.other - (me.a == 1 ? 0 : 0.05);
}

/* Bidders with budgets meet a random rival. The state is twice the budget, plus 1 if keen. */
static double auction(agent me, row *to) {
  double wins = me.z[me.a] / 2;
  for (int bid = 0; bid < me.a; bid++) wins += me.z[bid];
  wins = wins < 0 ? 0 : wins > 1 ? 1 : wins;
  for (int i = 0; i < 8; i++) {
    int won = i & 1, paid = i >> 1 & 1, keen = i >> 2, budget = me.s / 2 - won * me.a + paid;
    go(to, 2 * (budget > 9 ? 9 : budget) + keen,
       (won ? wins : 1 - wins) * (paid ? 0.6 : 0.4) * (keen ? 0.3 : 0.7));
  }
  return wins * (me.s % 2 ? 5 : 1);
}

static double effort(agent me) { return me.a; }
static double in_shop(agent me) { return me.a > 0; }
static double sending(agent me) { return me.s ? me.a / 4.0 : 0; }
static double skill(agent me) { return me.s / 7.0; }
static int has_room(agent me) { return me.s + me.a <= 12; }
static int has_shares(agent me) { return me.a <= me.s; }
static int can_pay(agent me) { return me.a <= me.s / 2; }

enum { Z = AMSA_SEES_AGGREGATES, U = AMSA_SEES_DENSITY, T = AMSA_SEES_TIME };

static const struct {
  double (*play)(agent, row *);
  int states, actions, start; /* a start of -1 is uniform */
  double length;              /* a discount, 1 for the average reward, or a horizon */
  unsigned reward_sees, transition_sees;
  double (*weight)(agent);
  int (*legal)(agent);
} games[] = {{jobs, 10, 4, 0, 0.98, 0, Z, effort, NULL},
             {charging, 13, 3, 4, 24, Z | T, T, effort, has_room},
             {engines, 40, 3, 0, 1, Z, 0, in_shop, NULL},
             {inventory, 20, 6, 0, 0.97, Z, 0, effort, NULL},
             {channel, 8, 5, 0, 1, 0, Z, sending, NULL},
             {adoption, 8, 3, 0, 0.95, Z, 0, skill, NULL},
             {taxis, 12, 3, -1, 0.95, U, U, NULL, NULL},
             {liquidation, 21, 5, 20, 15, Z | T, 0, effort, has_shares},
             {street, 15, 3, -1, 0.9, U, 0, NULL, NULL},
             {auction, 20, 5, 6, 0.95, Z, Z, NULL, can_pay}};

#define GAME_OF(data) (&games[*(const int64_t *)(data)])

static const amsa_option options[] = {{"which", AMSA_INTEGER, 0, "0", "[0,9]", "The game"}, {0}};

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  double length = GAME_OF(data)->length;
  info->criterion = length < 1 ? AMSA_DISCOUNTED : length == 1 ? AMSA_AVERAGE : AMSA_FINITE;
  info->discount = length < 1 ? length : 1;
  info->horizon = length > 1 ? (int64_t)length : 0;
  info->states = GAME_OF(data)->states;
  info->actions = GAME_OF(data)->actions;
  info->populations = GAME_OF(data)->play == street ? 2 : 1;
  info->successors = 11;
  info->aggregates = GAME_OF(data)->play == auction ? 5 : GAME_OF(data)->weight != NULL;
  info->aggregation = info->aggregates ? AMSA_BY_ACTION : AMSA_BY_STATE;
  info->reward_sees = GAME_OF(data)->reward_sees;
  info->transition_sees = GAME_OF(data)->transition_sees;
  return AMSA_OK;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  int start = GAME_OF(data)->start;
  for (int i = 0; i < count; i++)
    mass[i] = start < 0 ? 1.0 / GAME_OF(data)->states : first + i == start;
}

static int legal(const void *data, int64_t state, int population, int action) {
  (void)population;
  return !GAME_OF(data)->legal || GAME_OF(data)->legal((agent){.s = (int)state, .a = action});
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)population;
  double (*weigh)(agent) = GAME_OF(data)->weight;
  index[0] = weigh ? 0 : action;
  weight[0] = weigh ? weigh((agent){.s = (int)state, .a = action}) : 1;
  return 1;
}

static double play(const void *data, unsigned sees, const amsa_field *field, int i, agent me,
                   row *to) {
  static const double unseen[5];
  me.z = sees & Z ? field->aggregates : unseen;
  me.time = sees & T ? (int)field->time : 0;
  me.population = field->population;
  me.own = sees & U ? field->density[i] : 0;
  if (GAME_OF(data)->play == street && sees & U)
    me.other = field->densities[!field->population * field->stride + i];
  to->states = GAME_OF(data)->states;
  return GAME_OF(data)->play(me, to);
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  for (int i = 0; i < count; i++)
    for (int a = 0; a < GAME_OF(data)->actions; a++)
      *out++ =
          play(data, GAME_OF(data)->reward_sees, field, i, (agent){.s = (int)first + i, .a = a},
               &(row){.next = (int64_t[11]){0}, .chance = (double[11]){0}});
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  row to = {.next = next, .chance = probability};
  play(data, GAME_OF(data)->transition_sees, field, 0, (agent){.s = (int)state, .a = action}, &to);
  return to.count;
}

AMSA_GAME(ten_games) = {
    AMSA_GAME_HEADER, .name = "ten_games",      .options = options, .data_size = sizeof(int64_t),
    .setup = setup,   .initial = initial,       .legal = legal,     .aggregate = aggregate,
    .reward = reward, .transition = transition,
};
