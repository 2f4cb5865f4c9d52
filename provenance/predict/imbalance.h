/* Compares each rank's own work, step by step, with that of its peers: the ranks of its pipeline
 * stage. A rank that is late in one step costs that step, even if its total is like the others'. */
#ifndef KBLAME_PREDICT_IMBALANCE_H
#define KBLAME_PREDICT_IMBALANCE_H

#include "predict/fix.h"

/* The factors that bring one step of one rank down to the median of its peers. */
struct levelling {
    double host, work;
};

struct imbalance {
    struct levelling *levels;  // By rank, and then by step.
    double excess_ns;          // Of the slowest rank over the median, per step.
    double outlier_part;       // Of that: in steps where one rank stands far out from the rest.
    int rank;                  // The one with the most of the excess, or NO_RANK.
    double rank_part, rank_ns; // Its part of the excess, and that per step of its own.
    uint32_t slowest_count;    // How many different ranks were the slowest in some step.
    bool is_hosts;             // Most of the excess is host time, and not device work.
};

/* Of the work at `place`, which may be ANY_PLACE. */
struct imbalance imbalance_at(const struct job_graph *graph, uint32_t place);

static inline void imbalance_deinit(struct imbalance *imbalance)
{
    free(imbalance->levels);
}

/* Whether a node is the rank's own work at `place`, which waits and collectives are not. */
static inline bool is_own_work(const struct job_label *label, uint32_t place)
{
    return (place == ANY_PLACE || label->place == place) &&
           (label->kind == NODE_HOST || label->kind == NODE_LAUNCH || label->kind == NODE_WORK) &&
           label->activity != ACTIVITY_COMMUNICATION;
}

/* Store up to `most` places at which the ranks differ the most, and return how many. */
size_t most_uneven_places(const struct job_graph *graph, uint32_t *places, size_t most);

#endif
