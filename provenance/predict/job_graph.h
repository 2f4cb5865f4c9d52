/* The dependency graphs of any number of summaries, joined at their collectives. Nothing that is
 * drawn from it depends on the summaries' order. */
#ifndef KBLAME_PREDICT_JOB_GRAPH_H
#define KBLAME_PREDICT_JOB_GRAPH_H

#include "model/summary.h"

/* A known way to lose time, of which a node is a part. A node is part of one at most. */
enum pattern {
    PATTERN_NONE,
    PATTERN_ATTENTION, // A batched matmul, a softmax and another matmul.
    PATTERN_OPTIMIZER, // An optimizer that launches kernels tensor by tensor.
    PATTERN_FUSION,    // A pointwise kernel that could be fused into its neighbour.
    PATTERN_PRECISION,
    PATTERN_LAYOUT,
    PATTERN_ALIGNMENT,
    PATTERN_COPY, // A long copy with pageable memory, and the wait for it.
    PATTERN_ALLOCATOR,
    PATTERN_READ,   // The small copy by which the host reads a value.
    PATTERN_UPLOAD, // The wait for a copy to the device that is short, or from pinned memory.
    PATTERN_RESULT, // The wait for the download that ends a profile of a single call.
    PATTERN_COUNT,
};

/* A source line or, where there is none, an operator or an annotation. Texts are in `texts`. */
struct job_place {
    uint32_t name;                         // As a report by place has it.
    uint32_t caller;                       // As in struct report_row.
    uint32_t file, function, code, source; // `source` is the file's text. `file` is 0 if no line.
    uint32_t line;
    bool is_whole_function, has_several_callers;
};

/* One origin of a node's work. */
struct job_origin {
    uint32_t weight;
    uint32_t lines; // A text with "path:line\n" for each of the user's frames in its stack.
};

/* One line's part in a fused kernel. */
struct job_part {
    uint32_t weight;
    uint32_t line; // A text: "path:line".
};

/* What nodes share if every fix treats them alike. Interned: no field may leave padding. */
struct job_label {
    uint32_t place;               // An index into `places`.
    uint32_t name, operator_name; // Texts.
    uint32_t origins;             // A list of struct job_origin in `origins`.
    uint32_t backward_call; // Of backward work: the origins of the call of backward(), if known.
    uint32_t parts;         // A list of struct job_part in `parts`; empty if all is the place's.
    uint32_t group;
    uint32_t traits; // Bits of enum kernel_trait.
    uint8_t kind, flags, activity, pattern;
    bool is_recomputed, is_optimizers, is_uncompiled, is_batched;
    bool is_backward, calls_backward, spare[2]; // Known only if the graph keeps origins.
};

/* Matching a send with its receive makes their nodes NODE_COLLECTIVE, but not their labels. */
static inline bool label_is_message(const struct job_label *label)
{
    return label->kind == NODE_WORK && label->activity == ACTIVITY_COMMUNICATION &&
           !(label->flags & NODE_COLLECTIVE);
}

/* Of all the nodes with one label. */
struct label_totals {
    double ns, count;
    double steps;   // How many steps have any.
    double most_ns; // Per step, in the process that has the most.
};

/* A send and receive kernel whose route is known. */
struct message {
    int64_t bytes;
    uint32_t node, route;
};

/* One process's part of the graph. Its nodes' labels are the job's. */
struct rank_graph {
    ARRAY(struct step_node) nodes;  // In a collective's node, `after` indexes `collectives`.
    ARRAY(int64_t) message_bytes;   // One for each collective's node, in order.
    ARRAY(struct message) messages; // In order.
    index_array step_starts;        // The nodes that begin the steps which count.
    /* For each of those, a number that it shares with the same step of the ranks that run the same
     * collectives: those of its pipeline stage. */
    index_array peers;
    uint32_t stream_count, queue_depth;
    uint32_t pipeline; // Ranks that exchange messages share it. It is at most the number of ranks.
    int rank;
    int64_t start_ns;
    uint64_t fingerprint;
};

/* One call of a collective, on all the ranks whose profiles have it, or a send with its receive. */
struct collective {
    /* The least duration among the ranks. The rest is waiting for the rank that joins last. */
    int64_t transfer_ns;
    int64_t bytes;
    double waited_ns; // By all the ranks together.
    uint32_t label, member_count;
    uint32_t peers; // Its members', or NONE if it joins different stages.
    int last_rank;
    // Of a send with its receive:
    uint32_t link; // A text that names the group and the two ranks. It is 0 for a true collective.
    int free_sender; // The sender if it may have returned before the receive began, or NO_RANK.
};

/* All zeros is empty. */
struct job_graph {
    bool keeps_origins; // Set it before the first summary if FIX_LINE will be used.
    struct pool texts, origins, parts, labels, files;
    ARRAY(struct job_place) places;
    struct table place_of_name, traits_of_name;
    ARRAY(struct rank_graph) ranks;
    enum host_tracing tracing;
    uint32_t world_size;
    bool on_cpu;
    double measured_steps; // All that the summaries have, in the graph or not.
    // Known after job_graph_finish():
    ARRAY(struct collective) collectives;
    struct label_totals *totals; // Per label.
    uint32_t peer_count, rank_count;
    double steps, step_ns; // Of all ranks together, and their measured mean.
    // A pipeline's kernels that were not matched, or 0 if they take little of the step.
    double unmatched_messages;
};

void job_graph_deinit(struct job_graph *graph);

/* Labels are numbered from 0. */
static inline uint32_t job_label_count(const struct job_graph *graph)
{
    return (uint32_t)graph->labels.entries.count;
}

static inline const struct job_label *job_label(const struct job_graph *graph, uint32_t label)
{
    return (const struct job_label *)graph->labels.entries.items[label].data;
}

static inline struct slice job_text(const struct job_graph *graph, uint32_t text)
{
    return pool_get(&graph->texts, text);
}

static inline struct slice job_place_name(const struct job_graph *graph, uint32_t place)
{
    return job_text(graph, graph->places.items[place].name);
}

/* The nodes of the rank's `step`th step. */
struct range rank_step_nodes(const struct rank_graph *rank, size_t step);

/* NONE if no node is there. */
uint32_t job_find_place(const struct job_graph *graph, struct slice name);
/* Whether a file in any node's stack has `part` in its path. */
bool job_runs_file(const struct job_graph *graph, const char *part);

/* Add up, per step and place, the time and the number of the nodes whose labels `counts` accepts.
 */
struct place_sums {
    double ns, count;    // At all places.
    double *of_place_ns; // The caller frees it.
    uint32_t largest;    // The place with the most time, or NONE. A named place comes first.
};

struct place_sums job_sum_places(const struct job_graph *graph,
                                 bool (*counts)(const struct job_label *, unsigned argument),
                                 unsigned argument);

static inline void place_sums_deinit(struct place_sums *sums)
{
    free(sums->of_place_ns);
}

#endif
