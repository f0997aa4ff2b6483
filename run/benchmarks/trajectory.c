/* The peer of agents.py for one agent: the paper's A-MSA on a game like random_mfg, as a plain
 * loop. Prints the seconds of an iteration in the best of five rounds, and the gain that it learnt.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { STATES = 30, ACTIONS = 10, ITERATIONS = 1000000 };
static const double alpha = 0.01, lambda = 0.1;

static double base[STATES][ACTIONS][STATES], reward[STATES][ACTIONS];
static struct { double logits[STATES][ACTIONS], u[STATES], value[STATES], gain; } theta, f;

static double uniform(void) {
  static uint64_t x = 88172645463325252U; /* Marsaglia's xorshift */
  x ^= x << 13, x ^= x >> 7, x ^= x << 17;
  return (double)(x >> 11) * 0x1p-53;
}

static void make_game(void) {
  for (int s = 0; s < STATES; s++) {
    theta.u[s] = 1.0 / STATES;
    for (int a = 0; a < ACTIONS; a++) {
      double total = 0;
      for (int n = 0; n < STATES; n++) total += base[s][a][n] = pow(uniform(), 4);
      for (int n = 0; n < STATES; n++) base[s][a][n] *= 0.8 / total;
      reward[s][a] = 0.5 * uniform();
    }
  }
}

static void step_and_fade(int count, double *level, double *estimate) {
  for (int i = 0; i < count; i++) {
    level[i] -= alpha * estimate[i];
    estimate[i] *= 1 - lambda;
  }
}

static void project(void) {
  double mass = 0, total = 0;
  for (int s = 0; s < STATES; s++) mass += theta.u[s] = theta.u[s] > 0 ? theta.u[s] : 0;
  for (int s = 0; s < STATES; s++) total += theta.value[s];
  for (int s = 0; s < STATES; s++) theta.u[s] /= mass, theta.value[s] -= total / STATES;
}

static int iterate(int s) {
  double policy[ACTIONS], total = 0;
  for (int a = 0; a < ACTIONS; a++) total += policy[a] = exp(theta.logits[s][a]);
  for (int a = 0; a < ACTIONS; a++) policy[a] /= total;
  int action = 0, next = 0;
  for (double left = uniform(); action < ACTIONS - 1 && (left -= policy[action]) > 0;) action++;
  for (double left = uniform();
       next < STATES - 1 && (left -= base[s][action][next] + 0.2 * theta.u[next]) > 0;)
    next++;
  double surplus = reward[s][action] + 0.5 * (1 - theta.u[s]) - theta.gain;
  double delta = surplus + theta.value[next] - theta.value[s];

  for (int i = 0; i < STATES; i++) {
    double u = theta.u[i];
    step_and_fade(ACTIONS, theta.logits[i], f.logits[i]);
    step_and_fade(1, &theta.u[i], &f.u[i]);
    f.u[i] += lambda * (u - (i == s));
  }
  step_and_fade(STATES, theta.value, f.value);
  step_and_fade(1, &theta.gain, &f.gain);
  for (int a = 0; a < ACTIONS; a++) f.logits[s][a] -= lambda * delta * ((a == action) - policy[a]);
  f.value[s] -= lambda * delta;
  f.gain -= lambda * surplus;
  project();
  return next;
}

int main(void) {
  make_game();
  double best = INFINITY;
  for (int round = 0, state = 0; round < 5; round++) {
    clock_t since = clock();
    for (int i = 0; i < ITERATIONS; i++) state = iterate(state);
    best = fmin(best, (double)(clock() - since) / CLOCKS_PER_SEC / ITERATIONS);
  }
  printf("%g %g\n", best, theta.gain);
  return 0;
}
