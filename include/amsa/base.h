/* What games, systems and programs share: errors, options, arithmetic and random numbers. */
#ifndef AMSA_BASE_H
#define AMSA_BASE_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AMSA_VERSION "0.2.0"

/* The plugin interface that these headers describe. A plugin built for another is refused. */
#define AMSA_INTERFACE 2

#define AMSA_API __attribute__((visibility("default")))
#define AMSA_PRINTF(text, first) __attribute__((format(printf, text, first)))

/* ---- Errors ---- */

/* What a function that can fail returns. The program exits with the same numbers. */
enum { AMSA_OK = 0, AMSA_FAILED = 1, AMSA_BAD_INPUT = 2 };

enum { AMSA_MESSAGE_SIZE = 1024 };

typedef struct amsa_error {
  int code;
  char message[AMSA_MESSAGE_SIZE]; /* "PLACE: KEY: CAUSE; REMEDY", on one line */
  char note[512]; /* something that the user should know although the call succeeded */
  /* The parts of the message. Those that it lacks are empty. */
  char place[AMSA_MESSAGE_SIZE]; /* such as "config.yaml:3" */
  char key[256];                 /* of the setting that is at fault */
  char cause[AMSA_MESSAGE_SIZE];
  char remedy[AMSA_MESSAGE_SIZE];
} amsa_error;

/* Records a failure and returns `code`. The format marks the parts, whatever the arguments hold:
 * "game.eta: %g is negative; give 0 or more" has a key, a cause and a remedy, and "%s: it is empty"
 * a place and a cause. If the user set the key, amsa adds the place where that was. */
AMSA_API int amsa_fail(amsa_error *error, int code, const char *format, ...) AMSA_PRINTF(3, 4);

/* Adds to the note for the user, unless it says this already. */
AMSA_API void amsa_note(amsa_error *error, const char *format, ...) AMSA_PRINTF(2, 3);

/* ---- Options: one row drives parsing, validation, help and the saved settings ---- */

typedef enum amsa_option_type {
  AMSA_INTEGER = 1, /* int64_t; AMSA_UNSET if left out */
  AMSA_REAL,        /* double; NaN if left out */
  AMSA_FLAG,        /* int, 0 or 1 */
  AMSA_CHOICE,      /* int, the position in `range`; -1 if left out */
  AMSA_CHOICES,     /* int, a bit for each position in `range` that a list names */
  AMSA_TEXT,        /* const char *; NULL if left out */
  AMSA_PATH,        /* const char *, made absolute; NULL if left out */
  AMSA_REALS        /* amsa_reals; empty if left out */
} amsa_option_type;

#define AMSA_UNSET INT64_MIN

/* A list of numbers, or a list of equally long lists in row-major order. */
typedef struct amsa_reals {
  const double *values;
  int64_t count; /* of all values */
  int64_t rows;  /* 0 for a flat list */
} amsa_reals;

/* A table of options ends with {0}. */
typedef struct amsa_option {
  const char *name;
  amsa_option_type type;
  size_t offset;       /* of the field in the struct that the table describes */
  const char *initial; /* the default as YAML; NULL if the option may be left out, or be `auto` */
  const char *range;   /* an interval such as "(0,inf)", or choices such as "a|b"; NULL for any */
  const char *help;
} amsa_option;

/* Help for a table: each key, as SECTION.NAME, with its default, its range and its meaning. */
AMSA_API void amsa_options_print(FILE *stream, const char *section, const amsa_option *options);

/* The candidate (of a list that ends with NULL) that `word` is a slip for, or NULL. */
AMSA_API const char *amsa_nearest_word(const char *word, const char *const *candidates);

/* ---- The mean of independent trials or episodes ---- */

typedef struct amsa_mean {
  const char *name;
  int64_t count; /* of the samples */
  double value;  /* NaN if it is not available */
  double margin; /* half the width of the 95% confidence interval; NaN with one sample */
} amsa_mean;

/* ---- Arithmetic with the same bits on every processor, which libm does not promise ---- */

AMSA_API double amsa_exp(double x); /* 0 below -708 */
AMSA_API double amsa_log(double x);
AMSA_API double amsa_pow(double base, double exponent); /* base >= 0 */

/* out[i] = log(x[i] + shift) on the vector path. `out` may be `x`. */
AMSA_API void amsa_log_array(int64_t count, const double *x, double shift, double *out);
/* out[i] = exp(scale x[i]), likewise. */
AMSA_API void amsa_exp_array(int64_t count, const double *x, double scale, double *out);

/* ---- Random numbers that depend on their arguments alone ---- */

/* Word `index` of sequence `sequence` under `seed`, by Philox4x32-10. */
AMSA_API uint64_t amsa_random_word(uint64_t seed, uint64_t sequence, uint64_t index);

/* A uniform number in (0,1) from a random word. It advances the word, so call it again for more. */
AMSA_API double amsa_random_uniform(uint64_t *word);

#ifdef __cplusplus
}
#endif
#endif
