/* Matches the ranks' collectives with one another, and divides each into transfer and waiting.
 * Only durations are compared, so the ranks need no common clock. */
#ifndef KBLAME_PREDICT_COLLECTIVES_H
#define KBLAME_PREDICT_COLLECTIVES_H

#include "predict/job_graph.h"

/* Fill `graph->collectives` and each rank's `peers`. The ranks must be sorted. Ranks that kept
 * different numbers of the same steps are cut to the steps that all have. */
void join_collectives(struct job_graph *graph);

/* The calls of one collective at one place in one process group. Amounts are per step and rank. */
struct collective_row {
    uint32_t place, name, group;
    uint32_t ranks; // The most that one call was seen on.
    double calls, bytes, transfer_ns, waited_ns;
    double timed_ns;   // The transfer time of the calls whose bytes are known.
    int last_rank;     // The rank that joined last most often, or NO_RANK if none was seen to.
    double last_share; // Of the calls.
};

typedef ARRAY(struct collective_row) collective_row_array;

/* The costliest first. The caller frees `items`. */
collective_row_array collective_rows(const struct job_graph *graph);
/* The sums of the collectives' rows, and of the sends' and receives'. Neither has a place, a name
 * or a group. */
struct collective_row collective_total(const struct job_graph *graph);
struct collective_row message_total(const struct job_graph *graph);

#endif
