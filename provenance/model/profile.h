/* A compact index of a profile: what ran, where and when. Readers fill it through
 * profile_builder.h, and writers get events' arguments through event_text.h. */
#ifndef KBLAME_MODEL_PROFILE_H
#define KBLAME_MODEL_PROFILE_H

#include "base/sorted_table.h"
#include "model/device.h"
#include "model/map.h"
#include "model/memory_use.h"
#include "model/trace_event.h"

/* How the plugin names a line of Python. Such an event nests as a frame does, not as an operator.
 */
#define LINE_MARKER "kblame::line"

/* The plugin puts one before and one after a call that has a formula of the user's. */
#define COUNT_MARKER "kblame::count"

/* The name of a replay that the profiler timed only as a whole. */
#define WHOLE_GRAPH "CUDA graph (its kernels are not listed)"

enum category {
    CATEGORY_OTHER,
    CATEGORY_FRAME,
    CATEGORY_OPERATOR,
    CATEGORY_ANNOTATION,
    CATEGORY_LAUNCH, // Any call of the GPU's runtime or driver.
    CATEGORY_KERNEL,
    CATEGORY_MEMCPY,
    CATEGORY_MEMSET,
    CATEGORY_DEVICE_NOTE, // On a stream, but not work: annotations and waits.
};

static inline bool is_device_work(enum category category)
{
    return category >= CATEGORY_KERNEL && category <= CATEGORY_MEMSET;
}

enum event_flag {
    EVENT_LINKED = 1,       // `link` has a value.
    EVENT_BACKWARD = 2,     // `link` is the sequence number of the forward operator.
    EVENT_UNTIMED = 4,      // The profiler lost its time; `start_ns` is as the file has it.
    EVENT_UNENDED = 8,      // It had no end, and lasts until the profile's.
    EVENT_UNFINISHED = 16,  // The profiler stopped inside it, and its time includes the stopping.
    EVENT_WHOLE_STACK = 32, // A frame that stands for all of the stack in `link`.
    EVENT_CALL_STACK = 64,  // Its given stack is the one that was running.
    EVENT_RANGE = 128, // On the host: an NVTX or ROCTx range, so an annotation whatever else it is.
    EVENT_ON_CPU = 128, // Of device work: the device is a pool of CPU threads.
};

/* A slice of time. Profiles hold tens of millions, so its size counts. */
struct event {
    int64_t start_ns, duration_ns;
    uint64_t link; // The correlation of launches and device work; an operator's sequence number.
    text_id name;
    uint32_t track;
    union {
        uint32_t external_id; // On the host.
        uint32_t graph_node;  // On the device: one more than its number in a replayed graph.
    };
    uint8_t category, flags;
    uint16_t graph; // On the device: tells the replayed graph from others; 0 if none is known.
};

/* The upper half of CUDA's id numbers the graph. */
static inline uint32_t graph_node_of(uint64_t id)
{
    return (uint32_t)id + 1;
}

static inline uint16_t graph_of(uint64_t id)
{
    return id >> 32 ? (uint16_t)((id >> 32) % UINT16_MAX + 1) : 0;
}

static inline int64_t event_end(const struct event *event)
{
    return event->start_ns + event->duration_ns;
}

/* Whether autograd was recording when the operator ran. */
static inline bool is_forward_operator(const struct event *event)
{
    return event->category == CATEGORY_OPERATOR &&
           (event->flags & (EVENT_LINKED | EVENT_BACKWARD)) == EVENT_LINKED;
}

/* A thread or a stream. */
struct track {
    text_id pid, tid;
    uint32_t on_device;
};

/* One end of an arrow between two slices. */
struct flow {
    int64_t time_ns;
    uint64_t id;
    text_id category;
    uint32_t track;    // Of the thread with that pid and tid; the slice may be on its stream.
    uint32_t position; // How many events came before it.
    char phase;        // 's' starts an arrow, 't' and 'f' end one.
};

/* Beyond any process id. `kblame merge` adds a multiple to keep ranks apart and the id readable. */
#define PID_STRIDE 10000000U
/* What a reader calls a process whose id the file does not give. */
#define UNKNOWN_PID (PID_STRIDE - 1)

enum label_kind {
    LABEL_THREAD_NAME,
    LABEL_PROCESS_NAME,
    LABEL_PROCESS,
};

struct label {
    enum label_kind kind;
    text_id pid, tid, text;
    uint32_t position; // How many events came before it.
};

/* A profile that was read from JSON goes through that again, to give writers its own text. */
struct text_source {
    void *context;
    struct error *(*rewind)(void *context);
    struct error *(*visit)(void *context, const struct trace_visitor *visitor);
};

struct stack_sample {
    int64_t time_ns;
    text_id place; // A place marker.
};

/* What `kblame run --profile` adds to the profiles that it takes. A recording has only `samples`.
 */
struct timing {
    bool is_present, uses_device;
    int64_t unrecorded_step_ns; // 0 if unknown.
    // In a profile of the timed steps, which has no events for them:
    ARRAY(int64_t) boundaries_ns;
    ARRAY(struct stack_sample) samples; // In order.
};

/* What a format's launches are traced to their source by. */
enum source_clue {
    CLUE_FRAMES,       // Python frames.
    CLUE_PLACES,       // The line that the recorder noted with each launch.
    CLUE_RANGES,       // NVTX or ROCTx ranges.
    CLUE_INSTRUCTIONS, // The HLO instruction that each device event names.
};

/* What a format tells or lacks, as its reader's row says. All zeros describes PyTorch's profiler.
 */
struct capabilities {
    enum source_clue clue;
    bool omits_host_work;  // Of the host it has only launches and compiled runs, perhaps sampled.
    bool lists_steps;      // Steps are in `listed_steps`, and sample markers' `link` names one.
    bool aligns_clocks;    // Device times are on the host's clock already.
    bool counts_losses;    // `dropped_records` says whether any record is missing.
    bool pairs_replays;    // A replay's work has its launch's id, and is kept or lost with it.
    bool omits_launch_ids; // A device event may name no launch although none was lost.
    bool omits_captures;   // It is usual that nothing tells where a replayed graph came from.
    bool is_xla;           // The job ran in XLA, and not in PyTorch.
    bool is_snapshot;      // Its events only say who holds memory.
    bool derives_frames;   // Frames are made from stacks, in a form that `keeps_details` decides.
};

/* A whole step that belongs to no thread. It may be an event too, but only for writers. */
struct listed_step {
    int64_t start_ns, end_ns;
    text_id pid;
    int32_t number;
};

/* What the profiler noted of one collective. */
struct collective_note {
    int64_t bytes; // Of its message; 0 if unknown.
    text_id group; // The name of its process group; 0 if unknown.
    uint32_t event;
    uint32_t route; // See model/route.h.
    bool is_point_to_point;
    bool is_message; // It is of one send or one receive, and not of a batch.
};

enum sync_kind {
    SYNC_STREAM_FOR_EVENT, // The stream that waits is the note's track.
    SYNC_HOST_FOR_EVENT,
    SYNC_HOST_FOR_STREAM, // The stream is the note's track.
};

/* What the profiler noted of one synchronization. Its event has the correlation of the call. */
struct sync_note {
    uint64_t record; // The correlation of the call that recorded the CUDA event.
    text_id stream;  // Where that was recorded; 0 if unknown.
    uint32_t event;
    enum sync_kind kind;
};

struct profile {
    struct symbols *symbols;
    struct capabilities format;
    char *name; // For messages.
    text_id host;
    int rank;
    uint32_t world_size;              // The number of ranks that the job declared, or 0.
    bool cut;                         // The file ends early.
    bool is_sampled, dropped_records; // Of a recording.
    bool saw_gpus;                    // The header lists some.
    int64_t base_ns;                  // Since 1970, of the time that the file calls 0.
    int64_t start_ns, end_ns;
    ARRAY(struct event) events; // One per complete event of the file, in its order.
    ARRAY(struct listed_step) listed_steps;
    size_t device_work_count;
    size_t repeated_work; // Device events that the file repeats. They are no longer work.
    uint64_t fingerprint; // See model/fingerprint.h.
    struct timing timing;
    ARRAY(struct listed_device) devices;
    bool marks_counts; // It has events named COUNT_MARKER, which are of no category.
    ARRAY(struct sync_note) sync_notes;
    index_array process_ranges; // The annotations that cover all threads of their process.
    const char *step_range;     // The name of the range that begins each step, or NULL.

    // Only if the reader is asked for them:
    struct sorted_table
        operands_of; // From an operator to its operands, as JSON in `operand_lists`.
    struct pool operand_lists;
    ARRAY(struct memory_change) memory_changes;
    ARRAY(struct held_tensor) held_tensors;
    ARRAY(struct collective_note) collectives;
    struct table collective_of; // From a kernel or an operator to its item in `collectives`.
    ARRAY(struct allocator_state) allocator_states;

    struct pool tracks;
    ARRAY(struct flow) flows;
    struct sorted_table launched_kernels; // From a launch to its kernel's name, where it says.
    struct sorted_table
        given_stacks; // From an event to the stacks in its arguments, in `stack_lists`.
    struct pool stack_lists;
    struct sorted_table site_of; // From work to its site in the map, where the profile says.
    struct table captured_by;    // From replayed work to the launch that captured it, where known.
    /* What metadata events say, by pair_key(pid, tid); tid is 0 for a process. */
    struct table names, labels;
    ARRAY(struct label) label_list; // The same, in order.

    /* For writers that copy every event. A reader sets `text`, or keeps arguments if asked to. */
    struct text_source text;
    bool keeps_details;
    struct pool argument_lists;
    index_array arguments_of; // Per event, up to the last that has any: its list.
};

void profile_init(struct profile *profile, struct symbols *symbols, const char *name);
void profile_deinit(struct profile *profile);

/* Append what sets the `ordinal`th of several profiles apart: "rank 3". */
void profile_format_label(const struct profile *profile, uint32_t ordinal, struct buffer *out);

/* Tracks are numbered from 1; 0 if there is none. */
uint32_t profile_find_track(const struct profile *profile, struct track track);
struct track profile_track(const struct profile *profile, uint32_t track);

/* A file that was merged from several ranks has each one's mark in its pids. This gives the mark
 * as a number, which is 0 in any other file. */
uint32_t profile_part_of(const struct profile *profile, text_id pid);

/* The device that `track` is a stream of. With track 0, or a stream of no listed device, it is the
 * one kind that all listed devices are of. All zeros if that is unknown. */
struct device profile_device_of(const struct profile *profile, uint32_t track);

/* Of the process that made the first call; 0 if there is none. */
text_id profile_pid(const struct profile *profile);

/* The events' indexes grouped by track. On each track they are in order of start, the longer
 * first, so that an event follows those that enclose it. */
struct timeline {
    uint32_t *order;
    size_t *track_end; // Track N is order[track_end[N - 1]] to just before order[track_end[N]].
};

void timeline_init(struct timeline *timeline, const struct profile *profile);
void timeline_deinit(struct timeline *timeline);

/* The position of the first event on `track` that starts at `time_ns` or later. */
size_t timeline_seek(const struct timeline *timeline, const struct profile *profile, uint32_t track,
                     int64_t time_ns);

#endif
