#include "measure/wall/recorded_waits.h"

enum {
    MOST_SOURCES = 16, // Of the streams that one event depends on.
    MOST_EDGES = 64,   // Only so many of a stream's latest waits are searched.
};

/* The work that an event stands for: at most one piece on each stream. */
struct sources {
    struct stream_edge items[MOST_SOURCES];
    size_t count;
};

static text_id pid_of(const struct profile *profile, const struct event *event)
{
    return profile_track(profile, event->track).pid;
}

void recorded_waits_init(struct recorded_waits *waits, const struct wall_context *context,
                         text_id pid, struct stream_history *history, struct graph_draft *draft)
{
    const struct execution *execution = context->execution;
    const struct profile *profile = execution->profile;
    *waits = (struct recorded_waits){.context = context, .history = history, .draft = draft};
    if (!profile->sync_notes.count || execution->has_mixed_processes)
        return;
    uint32_t part = profile_part_of(profile, pid);
    ARRAY_EACH(note, profile->sync_notes) {
        const struct event *event = wall_event(context, note->event);
        if (event->category != CATEGORY_DEVICE_NOTE || !(event->flags & EVENT_LINKED) ||
            (execution->part_count > 1 && profile_part_of(profile, pid_of(profile, event)) != part))
            continue;
        table_put(&waits->notes, event->link, (uint32_t)(note - profile->sync_notes.items));
        waits->notes_stream_waits |= note->kind == SYNC_STREAM_FOR_EVENT;
    }
    ARRAY_EACH(call, execution->calls) {
        const struct event *event = wall_event(context, *call);
        if (event->flags & EVENT_LINKED && pid_of(profile, event) == pid &&
            slice_has(text_get(profile->symbols, event->name), "EventRecord"))
            table_put(&waits->records, event->link, *call);
    }
}

void recorded_waits_deinit(struct recorded_waits *waits)
{
    ARRAY_EACH(edges, waits->streams)
        free(edges->list.items);
    free(waits->streams.items);
    table_deinit(&waits->notes);
    table_deinit(&waits->records);
}

static const struct sync_note *note_of(const struct recorded_waits *waits,
                                       const struct host_call *call)
{
    const struct event *event = wall_event(waits->context, call->event);
    uint32_t index = waits->notes.count && event->flags & EVENT_LINKED
                         ? table_get(&waits->notes, event->link)
                         : NONE;
    return index == NONE ? NULL : &waits->context->execution->profile->sync_notes.items[index];
}

static void add_source(struct sources *sources, struct stream_edge edge)
{
    size_t i = 0;
    while (i < sources->count && sources->items[i].stream != edge.stream)
        i++;
    if (i < sources->count)
        sources->items[i].position = MAXIMUM(sources->items[i].position, edge.position);
    else if (i < MOST_SOURCES)
        sources->items[sources->count++] = edge;
}

/* What `track` had been given by `time_ns`: its last work, and what it was to wait for after it. */
static struct sources sources_at(struct recorded_waits *waits, uint32_t track, int64_t time_ns)
{
    struct sources sources = {.count = 0};
    if (!track)
        return sources;
    uint32_t stream = stream_number(waits->history, track);
    past_work_array past = waits->history->streams.items[stream];
    size_t low = 0;
    for (size_t high = past.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (past.items[middle].launched_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    if (low)
        add_source(&sources, (struct stream_edge){.stream = stream, .position = (uint32_t)low - 1});
    const struct stream_edges *edges =
        stream < waits->streams.count ? &waits->streams.items[stream] : NULL;
    for (size_t back = 1; edges && back <= MINIMUM(edges->list.count, (size_t)MOST_EDGES); back++) {
        struct stream_edge edge = edges->list.items[edges->list.count - back];
        if (edge.told_ns <= time_ns && (!low || edge.told_ns >= past.items[low - 1].launched_ns))
            add_source(&sources, edge);
    }
    return sources;
}

/* Where an event is recorded again and again, older Kinetos may name a record that came after the
 * wait, or one from an earlier profile. */
static bool find_sources(struct recorded_waits *waits, const struct sync_note *note,
                         const struct host_call *call, struct sources *sources)
{
    const struct profile *profile = waits->context->execution->profile;
    const struct event *event = wall_event(waits->context, note->event);
    if (note->kind == SYNC_HOST_FOR_STREAM) {
        *sources = sources_at(waits, event->track, call->end_ns + 1);
        return true;
    }
    uint32_t record = note->stream ? table_get(&waits->records, note->record) : NONE;
    if (record == NONE || note->record > event->link)
        return false;
    struct track track = {.pid = pid_of(profile, event), .tid = note->stream, .on_device = true};
    *sources = sources_at(waits, profile_find_track(profile, track),
                          wall_event(waits->context, record)->start_ns);
    return true;
}

static struct dependency dependency_of(const struct recorded_waits *waits, struct stream_edge edge)
{
    past_work_array past = waits->history->streams.items[edge.stream];
    return (struct dependency){past.items[edge.position], edge.stream,
                               edge.position + 1 == past.count};
}

bool add_recorded_stream_wait(struct recorded_waits *waits, const struct host_call *call)
{
    const struct sync_note *note = note_of(waits, call);
    struct sources sources;
    if (!note) // Kineto leaves out the waits of a stream that has run nothing.
        return waits->notes_stream_waits;
    if (note->kind != SYNC_STREAM_FOR_EVENT || !find_sources(waits, note, call, &sources))
        return false;
    uint32_t stream = stream_number(waits->history, wall_event(waits->context, note->event)->track);
    while (waits->streams.count <= stream)
        ARRAY_PUSH(waits->streams, (struct stream_edges){0});
    for (struct stream_edge *edge = sources.items; edge < sources.items + sources.count; edge++) {
        if (edge->stream == stream)
            continue;
        struct step_node node = node_after(NODE_STREAM_WAIT, dependency_of(waits, *edge));
        node.stream = (uint16_t)stream;
        edge->told_ns = call->start_ns;
        edge->node =
            draft_add(waits->draft, node, (struct step_label){.activity = ACTIVITY_DISPATCH},
                      (struct node_timing){.end_ns = INT64_MIN, .cause = NONE});
        ARRAY_PUSH(waits->streams.items[stream].list, *edge);
    }
    return true;
}

struct past_work pass_recorded_waits(struct recorded_waits *waits, uint32_t stream,
                                     int64_t start_ns, struct past_work last)
{
    struct stream_edges *edges = &waits->streams.items[stream];
    for (; edges->passed < edges->list.count; edges->passed++) {
        struct stream_edge edge = edges->list.items[edges->passed];
        struct past_work work = dependency_of(waits, edge).work;
        struct step_node *node = &waits->draft->graph.nodes.items[edge.node];
        if (work.end_ns > start_ns + WAKE_UP_NS) { // The stream did not wait for that after all.
            node->after = NONE;
            node->flags = 0;
        } else if (work.end_ns > last.end_ns) {
            last = work;
        }
    }
    return last;
}

/* The note is passed over if other work explains a wait that the noted work does not: the kernels
 * of a CUDA graph may run on other streams than the one that it was launched on. */
struct dependency host_waited_for(struct recorded_waits *waits, const struct host_call *call)
{
    struct dependency inferred = waited_for(waits->history, call->start_ns, call->end_ns);
    const struct sync_note *note = note_of(waits, call);
    struct sources sources;
    if (!note || !find_sources(waits, note, call, &sources))
        return inferred;
    struct dependency noted = {{INT64_MIN / 2, INT64_MIN / 2, NONE}, NONE, false};
    for (size_t i = 0; i < sources.count; i++) {
        struct dependency one = dependency_of(waits, sources.items[i]);
        noted = one.work.end_ns > noted.work.end_ns ? one : noted;
    }
    int64_t explained_ns = MAXIMUM(noted.work.end_ns, call->start_ns) + WAKE_UP_NS;
    return noted.work.end_ns > call->end_ns + WAKE_UP_NS || inferred.work.end_ns > explained_ns
               ? inferred
               : noted;
}
