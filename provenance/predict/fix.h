/* A change to the job, as what it does to the nodes of the dependency graph. */
#ifndef KBLAME_PREDICT_FIX_H
#define KBLAME_PREDICT_FIX_H

#include "predict/job_graph.h"

#define ANY_PLACE NONE

enum {
    LONG_UPLOAD_NS = 100000
};

enum fix_kind {
    FIX_NOTHING,
    FIX_LINE,          // What `line` does and calls takes `factor` of its time. At 0 its waits go.
    FIX_CUDA_GRAPHS,   // Launches and the host's short gaps go.
    FIX_HOST,          // The host's time in `activities` at `place` goes.
    FIX_WAIT,          // The waits at `place` go, with the reads that they are for.
    FIX_PATTERN,       // `pattern` is mended, as pattern_factors() assumes.
    FIX_RECOMPUTE,     // Forward work is not run again.
    FIX_KERNELS,       // Kernels at `place` take `factor`, unless their pattern is in `spared`.
    FIX_COMMUNICATION, // Transfers take no time. Waiting for other ranks stays.
    FIX_PIPELINE,      // What joins stages takes only its transfer, and the stages even out.
    FIX_LATE_START,    // Work starts as soon after its launch as is usual.
    FIX_IMBALANCE,     // No rank takes longer at `place` than its peers do.
    FIX_PREFETCH,      // Long uploads run beside the kernels, and nothing waits for them.
    FIX_JITTER,        // The stalls that most steps do not have go.
    FIX_TRACING,       // Launches and dispatching take `factor`, as without a profiler.
};

/* All zeros changes nothing. Interned: no field may leave padding. */
struct fix {
    enum fix_kind kind;
    uint32_t place;      // An index into the graph's places, or ANY_PLACE.
    unsigned activities; // A bit for each enum activity.
    enum pattern pattern;
    unsigned spared;          // A bit for each enum pattern.
    uint32_t spares_messages; // FIX_COMMUNICATION leaves sends and receives as they are.
    double factor;
    struct slice line; // "path:line", of which the path may be only the end.
};

/* The part of its time that a pattern is assumed to keep after its fix. */
struct pattern_factors {
    double work, host;
};

struct pattern_factors pattern_factors(enum pattern pattern);

/* The factor by which `fix` multiplies the durations of label `index`. At 0 its nodes are gone. */
double fix_factor(const struct job_graph *graph, const struct fix *fix, uint32_t index);

/* The part of a label's work that comes from `line`, or from what that calls. */
double line_part(const struct job_graph *graph, const struct job_label *label, struct slice line);

/* Whether label `index` is of uploads that are long enough to be worth prefetching. */
bool is_long_upload(const struct job_graph *graph, uint32_t index);

/* Whether a label is of a wait that FIX_WAIT removes, as against one that has its own finding. */
bool is_plain_wait(const struct job_label *label);

#endif
