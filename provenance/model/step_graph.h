/* The dependency graph of one process's steps: what the host and each stream did, and what each
 * waited for. measure/ builds it, summaries keep it, and predict/ runs it again with a change. */
#ifndef KBLAME_MODEL_STEP_GRAPH_H
#define KBLAME_MODEL_STEP_GRAPH_H

#include "base/memory.h"

enum {
    MOST_STREAMS = 4096,
    USUAL_QUEUE_DEPTH = 1024,
    DEEPEST_QUEUE = 1 << 16,
};

/* No node lasts longer, so sums of nodes cannot overflow. It is 78 hours. */
#define LONGEST_NODE_NS (INT64_C(1) << 48)

/* Summaries store these numbers. */
enum node_kind {
    NODE_STEP,        // Begins a step. Its duration is the measured one, and `after` its number.
    NODE_HOST,        // The host's own work.
    NODE_LAUNCH,      // A launch call, without the time for which a full queue blocked it.
    NODE_WAIT,        // The host waits for `after`. Its duration is what the call takes beyond.
    NODE_WORK,        // A kernel or a copy, which the latest launch node issued.
    NODE_STREAM_WAIT, // `stream` runs nothing more until `after` has ended.
    NODE_KIND_COUNT,
};

enum {
    NODE_KIND_BITS = 3 // A summary stores a node's flags above its kind.
};

/* Summaries store these numbers. */
enum node_flag {
    NODE_AFTER_STREAM = 1, // `after` is a stream, and stands for its latest work. Else a node.
    NODE_AFTER_ALL = 2,    // It waits for all the work so far.
    NODE_MEASURES = 4,     // A wait that a profiling script makes in order to measure.
    NODE_IS_JITTER = 8,    // A stall that most steps do not have at this launch.
    NODE_COLLECTIVE = 16,  // It ends only when the other ranks have joined it.
    NODE_REPLAYED = 32,    // It belongs to the replay of a CUDA graph.
    NODE_FROM_HELPER = 64, // Work that a background thread launched. It has no launch node.
    NODE_IS_TRACED = 128,  // A stall that is full of events, each of which the profiler slowed.
};

/* The nodes are in the host's order, so every edge leads to a later node. The loop's thread and
 * autograd's are one sequence, because each waits while the other runs. */
struct step_node {
    int64_t duration_ns;
    /* Of work: it starts this long after its launch call began, or this long after its stream
     * became free, whichever is later. */
    int32_t launch_delay_ns, stream_delay_ns;
    uint32_t label;
    uint32_t after; // NONE if there is nothing to wait for.
    uint16_t stream;
    uint8_t kind, flags;
};

/* What the nodes with one name and one blame share. Interned: no field may leave padding. */
struct step_label {
    int64_t bytes;        // Of a collective's message; 0 if unknown.
    uint32_t group;       // The text that names a collective's process group; 0 if unknown.
    uint32_t key;         // In a summary, an index into its keys. The next three are then 0.
    uint32_t name, blame; // A text and a blame. The host's own work has no name.
    uint32_t activity;    // An enum activity.
    uint32_t route;       // Of a send or a receive: see model/route.h.
};

/* How much a profiler slowed the host, as far as kblame could not take that out. Summaries store
 * these numbers. */
enum host_tracing {
    TRACING_NONE,
    TRACING_OPERATORS,
    TRACING_STACKS,
    TRACING_COUNT,
};

struct step_graph {
    ARRAY(struct step_node) nodes; // The first is a NODE_STEP.
    ARRAY(struct step_label) labels;
    uint32_t stream_count;
    uint32_t queue_depth; // How many launches can be pending before the next one blocks.
    enum host_tracing tracing;
};

typedef ARRAY(struct step_graph) step_graph_array;

void step_graph_deinit(struct step_graph *graph);
void step_graphs_deinit(step_graph_array *graphs);

/* Whether every index in a graph that was read from a file is in range. */
bool step_graph_is_consistent(const struct step_graph *graph, size_t key_count);

#endif
