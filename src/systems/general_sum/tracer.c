#include "systems/general_sum/tracer.h"

#include "linalg/dense.h"
#include "parallel/space.h"

#include <math.h>

enum { MOST_CORRECTIONS = 6 };

static const double least_cosine = 0.8; /* between two tangents */
static const double accuracy = 1e-3;    /* of a point, over u */
static const double last_u = 3e-7;

/* A step that is this short, over u, passes a bifurcation. Symmetric games have them. */
static const double blind_step = 1e-4;

static int64_t place_of_u(const amsa_tracer *tracer) { return tracer->states * tracer->unknowns; }

static double largest(const amsa_tracer *tracer, const double *x) {
  double most = amsa_largest(place_of_u(tracer) + 1, x);
  amsa_comm_max(tracer->comm, 1, &most);
  return most;
}

static double length(const amsa_tracer *tracer, const double *x) {
  amsa_sum sum = {0};
  double squares = 0;
  for (int64_t s = 0; s < tracer->states; s++, x += tracer->unknowns)
    amsa_sum_add(&sum, amsa_dot(tracer->unknowns, x, x));
  amsa_comm_sum(tracer->comm, 1, &sum, &squares);
  return sqrt(squares + *x * *x);
}

void amsa_tracer_begin(const amsa_tracer *tracer, const amsa_trail *path, double first_try) {
  int64_t u = place_of_u(tracer);
  memset(path->tangent, 0, (size_t)u * sizeof(double));
  path->point[u] = 1;
  path->tangent[u] = -1;
  *path->pace = (amsa_pace){.next_try = first_try};
}

/* Brings the trial point back to the path. Returns the size of the first correction, or NaN. */
static double correct(const amsa_tracer *tracer, const double *tangent, double reach,
                      int *orientation) {
  int64_t u = place_of_u(tracer);
  double *trial = tracer->trial, first = NAN, last = INFINITY;
  for (int round = 0; round < MOST_CORRECTIONS && trial[u] > 0; round++) {
    *orientation = tracer->correct(tracer->context, trial, tangent, tracer->change);
    double size = largest(tracer, tracer->change);
    if (round == 0) first = size;
    if (!(size <= fmin(0.6 * last, 0.3 * reach + accuracy * trial[u]))) break;
    for (int64_t i = 0; i <= u; i++) trial[i] -= tracer->change[i];
    if (size < accuracy * trial[u]) return first;
    last = size;
  }
  return NAN;
}

/* Near its end the path goes with u^2, which gives the guess. */
static amsa_trail_outcome try_end(const amsa_tracer *tracer, const amsa_trail *path) {
  int64_t u = place_of_u(tracer);
  const double *point = path->point, *tangent = path->tangent;
  if (point[u] > 1) return AMSA_TRAIL_LOST;
  if (!(tangent[u] < 0 && point[u] < path->pace->next_try)) return AMSA_TRAIL_GOES_ON;
  path->pace->next_try = point[u] / 2;
  double ahead = -point[u] / 2 / tangent[u];
  for (int64_t i = 0; i < u; i++) tracer->trial[i] = point[i] + ahead * tangent[i];
  tracer->trial[u] = 0;
  if (tracer->finish(tracer->context, tracer->trial)) return AMSA_TRAIL_FINISHED;
  return point[u] < last_u ? AMSA_TRAIL_NEAR_END : AMSA_TRAIL_GOES_ON;
}

amsa_trail_outcome amsa_tracer_step(const amsa_tracer *tracer, const amsa_trail *path) {
  int64_t u = place_of_u(tracer);
  double *point = path->point, *tangent = path->tangent, *direction = tracer->change;
  amsa_pace *pace = path->pace;
  if (point[u] + pace->step * tangent[u] < point[u] / 4) pace->step = -0.75 * point[u] / tangent[u];
  for (int64_t i = 0; i <= u; i++) tracer->trial[i] = point[i] + pace->step * tangent[i];
  int orientation = 0;
  double reach = pace->step * largest(tracer, tangent), secant = NAN;
  double error = correct(tracer, tangent, reach, &orientation);
  if (!isnan(error)) {
    tracer->direct(tracer->context, direction);
    secant = length(tracer, direction);
  }
  bool smooth = orientation == pace->orientation && secant * least_cosine <= 1;
  if (!(secant > 0 && secant < INFINITY) || (!smooth && pace->step > blind_step * point[u])) {
    pace->step /= 2;
    return pace->step < 1e-9 * point[u] ? AMSA_TRAIL_LOST : AMSA_TRAIL_GOES_ON;
  }
  for (int64_t i = 0; i <= u; i++) point[i] = tracer->trial[i], tangent[i] = direction[i] / secant;
  pace->orientation = orientation;
  double growth = fmin(2, fmax(0.7, sqrt(0.1 * reach / (error + 1e-99))));
  pace->step = pace->step > 0 ? pace->step * growth : 0.3 / largest(tracer, tangent);
  return try_end(tracer, path);
}

bool amsa_newton_goes_on(amsa_newton_watch *watch, double residual) {
  watch->poor += watch->steps && residual > 0.7 * watch->least;
  watch->least = watch->steps ? fmin(watch->least, residual) : residual;
  return ++watch->steps < 12 && watch->poor < 3 && residual < 1e3;
}
