/* What each stream has been given so far, as the graph's builder goes through the host's calls.
 * Few profiles record which event a wait is for, so the times of the work must tell. */
#ifndef KBLAME_MEASURE_WALL_STREAM_HISTORY_H
#define KBLAME_MEASURE_WALL_STREAM_HISTORY_H

#include "base/table.h"
#include "model/step_graph.h"

enum {
    /* Only so many of the streams that were used last are searched. */
    RECENT_STREAMS = 16,
    /* What begins this soon after other work has ended is taken to have waited for it. */
    WAKE_UP_NS = 50000,
};

struct past_work {
    int64_t end_ns;      // The latest so far on its stream.
    int64_t launched_ns; // When its launch call began.
    uint32_t node;       // NONE if it is not in the graph.
};

typedef ARRAY(struct past_work) past_work_array;

struct stream_history {
    ARRAY(past_work_array) streams;
    struct table stream_of_track;
    uint32_t recent[RECENT_STREAMS]; // The latest first.
    size_t recent_count;
    struct past_work last_to_end;
};

/* Work that something waits for. */
struct dependency {
    struct past_work work;
    uint32_t stream; // NONE if there is no such work.
    bool is_latest;  // Nothing has been launched on its stream since.
};

static inline struct step_node node_after(enum node_kind kind, struct dependency dependency)
{
    return (struct step_node){.kind = (uint8_t)kind,
                              .after =
                                  dependency.is_latest ? dependency.stream : dependency.work.node,
                              .flags = dependency.is_latest ? NODE_AFTER_STREAM : 0};
}

void stream_history_init(struct stream_history *history);
void stream_history_deinit(struct stream_history *history);

/* Number a device's track from 0. Streams beyond MOST_STREAMS share the last number. */
uint32_t stream_number(struct stream_history *history, uint32_t track);
void stream_history_add(struct stream_history *history, uint32_t stream, struct past_work work);

/* The last work on `stream` that ended by `time_ns`. */
struct dependency ended_by(const struct stream_history *history, uint32_t stream, int64_t time_ns);

/* What a synchronization of a stream or an event most likely waited for. */
struct dependency waited_for(const struct stream_history *history, int64_t start_ns,
                             int64_t end_ns);

#endif
