/* Turns a profile's notes of what each synchronization waited for into edges of the graph. Where a
 * note is missing or cannot be true, the builder infers the edge from times. */
#ifndef KBLAME_MEASURE_WALL_RECORDED_WAITS_H
#define KBLAME_MEASURE_WALL_RECORDED_WAITS_H

#include "measure/wall/graph_draft.h"
#include "measure/wall/host_calls.h"
#include "measure/wall/stream_history.h"

/* A stream was told to wait for one piece of work on another. */
struct stream_edge {
    int64_t told_ns;
    uint32_t stream, position; // Of that work, in the history.
    uint32_t node;             // The NODE_STREAM_WAIT.
};

struct stream_edges {
    ARRAY(struct stream_edge) list; // In order.
    size_t passed;                  // How many of them precede the stream's latest work.
};

struct recorded_waits {
    const struct wall_context *context;
    struct stream_history *history;
    struct graph_draft *draft;
    struct table notes, records; // From a call's correlation to its note, and to its event.
    ARRAY(struct stream_edges) streams;
    bool notes_stream_waits;
};

void recorded_waits_init(struct recorded_waits *waits, const struct wall_context *context,
                         text_id pid, struct stream_history *history, struct graph_draft *draft);
void recorded_waits_deinit(struct recorded_waits *waits);

/* Add the nodes of a CALL_STREAM_WAIT. Return false if the profile does not say what it did. */
bool add_recorded_stream_wait(struct recorded_waits *waits, const struct host_call *call);

/* Call this for each work on a stream that has edges. Return what ended last of `last` and of the
 * work that the stream was told to wait for. */
struct past_work pass_recorded_waits(struct recorded_waits *waits, uint32_t stream,
                                     int64_t start_ns, struct past_work last);

/* What a CALL_WAIT waited for. */
struct dependency host_waited_for(struct recorded_waits *waits, const struct host_call *call);

#endif
