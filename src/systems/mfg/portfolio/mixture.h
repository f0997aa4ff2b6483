/* The equilibrium of a small game in which a population only chooses among a few options. */
#ifndef AMSA_SYSTEMS_MFG_PORTFOLIO_MIXTURE_H
#define AMSA_SYSTEMS_MFG_PORTFOLIO_MIXTURE_H

#include <stdbool.h>

enum { AMSA_MOST_OPTIONS = 128 };

/* With the shares w, option k earns payoff[k] + sum_j slope[k][j] w[j]. Writes positive shares with
 * which less than `regret` is to be gained, or returns false. That cannot happen if the slopes are
 * those of a monotone game. `matrix` is scratch, of (options + 1)^2 entries. */
bool amsa_mixture_solve(int options, const double *payoff, const double *slope, double regret,
                        double *shares, double *matrix);

#endif
