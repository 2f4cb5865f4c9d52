/* The launches of any number of profiles, added up by kernel and blame. It has its own copy of
 * what it refers to, so it outlives the profiles, and its size does not depend on their length. */
#ifndef KBLAME_WRITE_COSTS_H
#define KBLAME_WRITE_COSTS_H

#include "model/attribution.h"

#define COSTS_UNATTRIBUTED "(unattributed)"

/* A kernel as launched from one place. Interned: no field may leave padding. */
struct cost_call {
    text_id kernel, code;
    /* Has at least one share. A share's stack ends at its source and has none of PyTorch's
     * frames; functions are named with their class where the map has the file. */
    blame_id blame;
};

/* In a sampled recording these are estimates for the whole run. */
struct cost {
    uint32_t call;
    int64_t launches, time_ns;
};

struct cost_profile {
    text_id name; // Without its folder.
    int rank;
    bool on_device, sampled, cut;
    ARRAY(struct cost) costs; // One per call.
};

/* All zeros is empty. */
struct costs {
    struct symbols symbols;
    struct blames blames;
    struct pool calls;
    ARRAY(struct cost_profile) profiles;
    struct table source_files;    // From a frame's path to the file's text.
    struct table methods;         // Of those files; see methods_index().
    struct table whole_functions; // Has the frames that stand for all of a function.
    bool sampled;
    ARRAY(int64_t) parts_ns;
};

void costs_add(struct costs *costs, const struct attribution *attribution);
void costs_deinit(struct costs *costs);

static inline struct cost_call costs_call(const struct costs *costs, uint32_t call)
{
    return *(const struct cost_call *)pool_get(&costs->calls, call).data;
}

/* A cost divided among its origins. */
struct divided_cost {
    struct cost_call call;
    struct blame blame;
    struct shares shares;
    const int64_t *parts_ns; // One per share; valid until the next division.
};

struct divided_cost costs_divide(struct costs *costs, const struct cost *cost);

/* The operator to show above a kernel that has no line to stand under; otherwise 0. */
text_id costs_stand_in(const struct divided_cost *cost, struct share share);

#endif
