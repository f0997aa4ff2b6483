/* What the Python package calls through ctypes. It uses the public API alone, and no header of
 * Python's, so one build serves every version. run/python/amsa/_structs.py mirrors the structs. */
#ifndef AMSA_PYTHON_BRIDGE_H
#define AMSA_PYTHON_BRIDGE_H

#include <amsa/result.h>

enum { AMSA_PYTHON_PARAMETERS = 64, AMSA_PYTHON_AXES = AMSA_AXIS_ACTION3 + AMSA_MAX_PLAYERS - 2 };

typedef enum {
  AMSA_PYTHON_REWARD,
  AMSA_PYTHON_TERMINAL_REWARD,
  AMSA_PYTHON_TRANSITION,
  AMSA_PYTHON_STEP,
  AMSA_PYTHON_OUTPUTS,
  AMSA_PYTHON_FUNCTIONS
} amsa_python_function;

/* Those of a continuous choice, which are asked about some states at a time. */
enum {
  AMSA_PYTHON_CHOICE_REWARD = AMSA_PYTHON_FUNCTIONS,
  AMSA_PYTHON_CHOICE_BOUNDS,
  AMSA_PYTHON_CHOICE_TERMINAL_REWARD,
  AMSA_PYTHON_CHOICE_OUTPUTS
};

/* For `count` entries: these states and choices, or else the states from `slot` on. */
typedef struct amsa_python_question {
  int64_t time;
  const double *aggregates;
  const int64_t *state;
  const double *choice;
  double *answers[2];
} amsa_python_question;

typedef struct amsa_python_choice {
  int64_t promises, sees_aggregates, has_bounds, aggregates;
  const double *weights; /* [aggregate][state] */
} amsa_python_choice;

/* A function's latest answers. That for time t is kept in slot t % slots, with its question. */
typedef struct amsa_python_answers {
  int64_t sees; /* AMSA_SEES_TIME and AMSA_SEES_AGGREGATES */
  int64_t slots, width;
  int64_t *times; /* [slot]; -1 while it is empty */
  double *crowds; /* [slot][aggregate] */
  double *values; /* [slot][width] */
} amsa_python_answers;

/* The game under one choice of its parameters. Python owns the arrays until `close`. */
typedef struct amsa_python_arrays {
  int64_t handle;
  int64_t answered; /* Python sets it last in each call, so any exception leaves it 0 */
  amsa_python_answers answers[AMSA_PYTHON_FUNCTIONS];
  /* The successors of the row s * actions + a, in CSR; NULL if each row lists every state. */
  const int64_t *row_start;
  const int32_t *successor;
  int64_t *state, *action, *next; /* [AMSA_WHOLE_BATCH], for a step */
  amsa_python_question question;
} amsa_python_arrays;

typedef struct amsa_python_game {
  int64_t kind, criterion, horizon;
  double discount; /* NaN for the default */
  int64_t states, actions;
  /* A general-sum game's. Its `actions` are the joint ones, and its rewards begin with the player.
   */
  int64_t players, player_actions[AMSA_MAX_PLAYERS];
  const double *discounts; /* or NULL */
  int64_t grid[4];
  amsa_named_axis grid_axes[4];
  int64_t sees_actions, is_simulator, has_terminal_reward, lists_successors;
  const double *initial;                       /* or NULL */
  const uint8_t *legal;                        /* [state][action], or NULL */
  const char *const *labels[AMSA_PYTHON_AXES]; /* by amsa_axis, or NULL */
  int64_t label_types[AMSA_PYTHON_AXES];
  const amsa_python_choice *choice; /* or NULL */
  int64_t parameters;
  const char *const *parameter_names, *const *parameter_defaults;
  int64_t outputs;
  const char *const *output_names;

  void (*open)(amsa_python_arrays *arrays, const double *parameters, int64_t horizon);
  /* Fills a slot's values from its question; or for a step, `count` entries of `next`. */
  void (*ask)(int64_t handle, int function, int64_t slot, int count, uint64_t seed);
  void (*close)(int64_t handle);
} amsa_python_game;

typedef struct amsa_python_job {
  const char *command; /* one of the program's, or "where" for `check --where` */
  const char *config;  /* a YAML file, or NULL */
  int64_t count;
  const char *const *assignments;
  const char *source, *output; /* the result or policy that is read; the file or folder to write */
  int64_t mode, trial;
  const amsa_python_game *game; /* NULL if the settings name the game */

  /* The kinds are "progress", "note", "text" for the command's output, and "error". */
  void (*tell)(const char *kind, const char *text);
  /* Lets Python handle its signals, which may set `request`. */
  void (*poll)(void);
  /* Gets the result of a run in the mode AMSA_UNSAVED, to copy. */
  void (*take)(const amsa_result_entry *entries, int64_t count);
  volatile int64_t request;
} amsa_python_job;

/* A communicator is named by its Fortran handle, or as one of these. */
enum { AMSA_PYTHON_WORLD = -1, AMSA_PYTHON_SELF = -2 };

/* Starts MPI unless it runs, and then returns 1. Sets the rank and the size; 0 after its end. */
AMSA_API int amsa_python_start(int comm, int place[2], char note[AMSA_MESSAGE_SIZE]);
AMSA_API void amsa_python_finish(void);

/* Collective. Gives all ranks the text of the first whose text is not empty. */
AMSA_API void amsa_python_share(int comm, char text[AMSA_MESSAGE_SIZE]);

/* Collective. Returns the exit status that the program would. */
AMSA_API int amsa_python_run(int comm, amsa_python_job *job);

/* A descriptor whose callbacks serve from the arrays of a game. */
typedef struct amsa_python_descriptor {
  amsa_game calls;
  amsa_option options[AMSA_PYTHON_PARAMETERS + 2];
  const amsa_python_game *outer; /* a function of one game may solve another */
} amsa_python_descriptor;

void amsa_python_describe(amsa_python_descriptor *descriptor, const amsa_python_game *game);
void amsa_python_withdraw(const amsa_python_descriptor *descriptor);

#endif
