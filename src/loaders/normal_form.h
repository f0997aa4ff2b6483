/* Files that are read whole: games in normal form, and sgamesolver's tables. */
#ifndef AMSA_LOADERS_NORMAL_FORM_H
#define AMSA_LOADERS_NORMAL_FORM_H

#include "loaders/sheet.h"

enum { AMSA_LARGEST_WHOLE_TEXT = 1 << 29 };

/* Sets the sizes of a game that is played once. Two players whose payoffs have a constant sum make
 * a zero-sum game. `payoff` is [player][joint action] and lies in tables->arena, as the labels do.
 */
int amsa_describe_normal_form(amsa_game_tables *tables, int players, const int64_t *actions,
                              double *payoff);
int amsa_load_normal_form(amsa_game_tables *tables);

/* Gives an axis these labels, of tables->arena. If all are numbers, so are the labels. */
int amsa_set_labels(amsa_game_tables *tables, amsa_axis axis, int64_t count, const char **texts);

/* Gambit's strategic form. */
extern const amsa_game_reader amsa_nfg_game_reader;

/* For a text whose header was refused as a table of transitions. That refusal stands unless the
 * text is of another form. */
int amsa_try_other_forms(amsa_game_tables *tables);

/* If the text is of their form, these set tables->reader and describe the game. */
int amsa_try_profile_table(amsa_game_tables *tables, const amsa_text *text);
int amsa_try_payoff_grid(amsa_game_tables *tables, const amsa_text *text);

#endif
