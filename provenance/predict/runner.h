/* The state of a prediction while the ranks run through their nodes. */
#ifndef KBLAME_PREDICT_RUNNER_H
#define KBLAME_PREDICT_RUNNER_H

#include "predict/imbalance.h"

enum {
    ROUNDS = 2 // The warm-up, and the measured one.
};

#define REPLAY_GAP_NS 1000.0     // Between the kernels of a CUDA graph.
#define USUAL_LATENCY_NS 10000.0 // From a launch call to its work.

struct stream_state {
    double start_ns, end_ns; // Of its latest work.
    double ready_ns;         // Its next work also waits until then.
    double round_end_ns;     // `end_ns` when the measured round began.
};

/* A stream's node, as the host issued it. */
struct issue {
    double issued_ns, host_ns, factor;
    size_t node, queue_slot;
};

/* One rank on its way through its nodes. The times are on a clock that all ranks share. */
struct runner {
    const struct rank_graph *graph;
    struct stream_state *streams;
    double *work_ends_ns; // Per node.
    double *queue_ns;     // A ring with the ends of the latest launches' work.
    const struct levelling *levels;
    struct backlog *backlog; // NULL unless the rank exchanges messages.
    size_t next, step, queue_slot;
    uint32_t round;
    bool is_at_collective;
    double now_ns, issued_ns, all_end_ns, round_start_ns;
    struct runner *next_waiting;
};

struct simulation {
    const struct job_graph *graph;
    double *factors; // Per label.
    bool *is_levelled;
    double *levelled_ns; // Per label: what evening out the ranks takes off its total.
    bool uses_graphs, starts_on_time, prefetches, frees_stages;
    struct runner *runners;
    struct meeting *meetings; // Per collective.
    struct arrival *arrivals; // Per collective and round. NULL if no messages are matched.
    index_array ready;        // Runners that may be able to go on.
};

static inline void wake(struct simulation *simulation, const struct runner *runner)
{
    ARRAY_PUSH(simulation->ready, (uint32_t)(runner - simulation->runners));
}

static inline struct issue issue_next(const struct runner *runner, double factor)
{
    return (struct issue){runner->issued_ns, runner->now_ns, factor, runner->next,
                          runner->queue_slot};
}

static inline double start_of_work(const struct simulation *simulation, const struct runner *runner,
                                   struct issue issue)
{
    const struct step_node *node = &runner->graph->nodes.items[issue.node];
    const struct stream_state *stream = &runner->streams[node->stream];
    double launch_ns = node->launch_delay_ns, gap_ns = node->stream_delay_ns;
    bool is_late = MAXIMUM(node->launch_delay_ns, node->stream_delay_ns) >= STALL_NS;
    if (node->flags & NODE_FROM_HELPER)
        launch_ns += issue.host_ns - issue.issued_ns;
    else if (is_late ? simulation->starts_on_time
                     : simulation->uses_graphs && !(node->flags & NODE_REPLAYED)) {
        launch_ns = MINIMUM(launch_ns, USUAL_LATENCY_NS);
        gap_ns = MINIMUM(gap_ns, REPLAY_GAP_NS);
    }
    double free_ns = MAXIMUM(stream->end_ns, stream->ready_ns) + gap_ns;
    return MAXIMUM(MAXIMUM(issue.issued_ns + launch_ns, free_ns), stream->start_ns);
}

static inline void end_work(struct runner *runner, struct issue issue, double start_ns,
                            double end_ns)
{
    struct stream_state *stream = &runner->streams[runner->graph->nodes.items[issue.node].stream];
    stream->start_ns = start_ns;
    stream->end_ns = MAXIMUM(stream->end_ns, end_ns);
    runner->work_ends_ns[issue.node] = runner->queue_ns[issue.queue_slot] = stream->end_ns;
    runner->all_end_ns = MAXIMUM(runner->all_end_ns, end_ns);
}

/* For work that needs no other rank. */
static inline void run_work(const struct simulation *simulation, struct runner *runner,
                            struct issue issue)
{
    const struct step_node *node = &runner->graph->nodes.items[issue.node];
    if (issue.factor > 0) {
        double start_ns = start_of_work(simulation, runner, issue);
        end_work(runner, issue, start_ns, start_ns + issue.factor * (double)node->duration_ns);
    } else {
        runner->work_ends_ns[issue.node] = runner->streams[node->stream].end_ns;
    }
}

#endif
