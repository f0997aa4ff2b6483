/* The numerical core as the run loop sees it: a problem goes in, trials advance and are scored.
 * Nothing below this header uses HDF5 or YAML, keeps global state or exits. */
#ifndef AMSA_SOLVER_SOLVER_H
#define AMSA_SOLVER_SOLVER_H

#include "systems/system.h"

/* The built-in systems, ending with NULL. */
extern const amsa_system_kind *const amsa_built_in_systems[];

const char *amsa_method_name(amsa_method method);
const char *amsa_sampler_name(amsa_sampler_kind kind);

/* The system that solves a game by default. */
const amsa_system_kind *amsa_default_system(const amsa_game_info *info);

/* Local. Given system, options, game, method and sampling: checks that they fit together and fills
 * the outline. The caller then sets the steps. amsa_problem_release follows always. */
int amsa_problem_describe(amsa_problem *problem, amsa_error *error);
void amsa_problem_release(amsa_problem *problem);

/* Local. Refuses steps that the method would not use. */
int amsa_problem_check_steps(const amsa_problem *problem, amsa_error *error);

/* The most ranks that one trial can keep busy. */
int64_t amsa_problem_useful_ranks(const amsa_problem *problem);

/* About what each of `ranks` ranks allocates for the model and `trials` trials. */
double amsa_problem_bytes(const amsa_problem *problem, int ranks, int64_t trials);

/* The default of amsa_budget.passes. */
int64_t amsa_problem_budget(const amsa_problem *problem);

/* Collective. The model of a problem that has a game, for the trials of `team`: in blocks or as a
 * replica on each rank, whichever suits the sampler. amsa_model_close follows always. */
int amsa_problem_open_model(const amsa_problem *problem, const amsa_team *team, amsa_model *model,
                            amsa_error *error);

/* The rest is collective over the trial's team, and failures are agreed.
 *
 *   fresh:    open, start, [overwrite theta and f | put policies in `solution`, adopt_policy],
 * restore resumed:  open, overwrite all of `state`, restore evaluate: open, start, score with no
 * budget (the uniform policy), [put policies], evaluate */

/* Afterwards `state` lists all that a resume needs, with "theta/NAME" and "f/NAME" for each part of
 * each level that the method has, and `method` is set. The trial must not move in memory.
 * amsa_trial_close follows always. */
int amsa_trial_open(amsa_trial *trial, const amsa_problem *problem, amsa_model *model,
                    const amsa_team *team, int64_t index, amsa_error *error);
void amsa_trial_close(amsa_trial *trial);

int amsa_trial_start(amsa_trial *trial, amsa_error *error);
/* The policies are the solution's arrays whose names begin with "policy". */
int amsa_trial_adopt_policy(amsa_trial *trial, amsa_error *error);
void amsa_trial_restore(amsa_trial *trial);

/* Iterates until engine.iteration is `until`, or sets *diverged or `interrupted` and keeps the last
 * good state. engine.samples, engine.lambda and the levels' steps (NaN if the method has none) are
 * then current. */
int amsa_trial_advance(amsa_trial *trial, int64_t until, bool *diverged, amsa_error *error);

/* Sets the trial's yardstick unless it has one, within a budget of its own as large as this. It may
 * overwrite `solution`. amsa_trial_score does this itself. */
void amsa_trial_take_yardstick(amsa_trial *trial, amsa_budget *budget);

/* Fills `solution`, `tracked` and the score. With no passes in the budget it is quick. */
int amsa_trial_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error);
int amsa_trial_evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score,
                        amsa_error *error);

#endif
