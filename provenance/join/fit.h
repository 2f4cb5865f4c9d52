/* Fits one run's calls to one graph's schedule. */
#ifndef KBLAME_JOIN_FIT_H
#define KBLAME_JOIN_FIT_H

#include "join/schedule.h"

/* Writes an answer per call. Returns whether the run is just what the schedule describes:
 * no site is missing, and no generated kernel is foreign. */
bool fit_run(struct joiner *joiner, const struct schedule *schedule, struct calls calls,
             const struct binding *binding, struct blame *answers);

/* Whether replayed calls are in the order in which they were captured. */
bool replay_order_is_known(const struct joiner *joiner, struct calls calls);

#endif
