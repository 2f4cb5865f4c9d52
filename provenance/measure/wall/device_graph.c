#include "measure/wall/device_graph.h"

#include "measure/wall/collective_notes.h"
#include "measure/wall/idle.h"
#include "measure/wall/recorded_waits.h"

enum {
    TYPICAL_LATENCY_NS = 8000, // From the start of a launch call to its work, on an idle stream.
    TYPICAL_GAP_NS = 1000,     // Between kernels that were both queued.
    TYPICAL_CALL_NS = 5000,
    LONGEST_JITTER_NS = 10000000,
    DENSE_EVENT_NS = 20000,
    NODES_PER_CALL = 5,
    MOST_SAMPLES = 128,
    UNLAUNCHED_PART = 5,
};

/* A gap of STALL_NS or more between two calls. */
struct host_stall {
    struct range nodes;
    uint32_t turn; // How many launches its step had made.
    int64_t duration_ns;
};

struct builder {
    const struct wall_context *context;
    const struct wait_finder *waits;
    const struct process_times *process;
    struct graph_draft *draft;
    struct stream_history history;
    struct recorded_waits recorded;
    struct collective_notes collectives;
    struct wall_context host_context; // Its wall is `host_slices`.
    struct wall host_slices;
    struct idle_context host;
    int64_t usual_latency_ns, usual_gap_ns;
    int64_t window_start_ns;
    bool starts_behind; // The window begins late, because earlier work still held the device.

    int64_t now_ns;         // How far the host's time has been given to nodes.
    uint32_t last_host;     // The latest node of the host, or NONE.
    uint32_t last_call;     // The event of the host's latest call, or NONE.
    uint32_t launch_node;   // NONE outside the chosen periods.
    int64_t issued_ns;      // When that launch began, or stopped being blocked.
    int64_t stream_wait_ns; // When a stream was last told to wait, if no launch has followed.
    uint32_t turn;
    ARRAY(struct host_stall) stalls;
    ARRAY(int64_t) queue; // For each launch, when its work ended.
    size_t queue_front;
};

#define NO_STREAM_WAIT INT64_MIN

static const struct launch *launch_of(const struct builder *builder,
                                      const struct device_interval *work)
{
    return &builder->context->launches.items[work->launch];
}

static uint32_t stream_of(struct builder *builder, const struct device_interval *work)
{
    return stream_number(&builder->history,
                         wall_event(builder->context, launch_of(builder, work)->event)->track);
}

static bool predates_profile(const struct device_interval *work)
{
    return work->launched_ns == INT64_MIN / 2;
}

bool has_launches_for_graph(const struct wall_context *context, struct device_intervals work)
{
    double all_ns = 0, unlaunched_ns = 0;
    ARRAY_EACH(one, work) {
        double ns = predates_profile(one) ? 0 : (double)(one->end_ns - one->start_ns + 1);
        all_ns += ns;
        if (context->execution->parent[context->launches.items[one->launch].event] == NONE)
            unlaunched_ns += ns;
    }
    return unlaunched_ns * UNLAUNCHED_PART < all_ns;
}

struct samples {
    int64_t items[MOST_SAMPLES];
    size_t count;
};

static int compare_times(const void *first, const void *second)
{
    return COMPARE(*(const int64_t *)first, *(const int64_t *)second);
}

static int64_t median_or(struct samples *samples, int64_t otherwise_ns)
{
    qsort(samples->items, samples->count, sizeof(int64_t), compare_times);
    return samples->count ? samples->items[(samples->count - 1) / 2] : otherwise_ns;
}

static void find_usual_delays(struct builder *builder, struct device_intervals work)
{
    struct samples latencies = {.count = 0}, gaps = {.count = 0};
    int64_t free_ns = INT64_MIN / 2;
    ARRAY_EACH(one, work) {
        bool was_idle = free_ns <= one->launched_ns;
        int64_t delay_ns = one->start_ns - (was_idle ? one->launched_ns : free_ns);
        struct samples *samples = was_idle ? &latencies : &gaps;
        if (delay_ns >= 0 && delay_ns < WAKE_UP_NS && samples->count < MOST_SAMPLES &&
            (was_idle || one->launched_ns + WAKE_UP_NS < free_ns))
            samples->items[samples->count++] = delay_ns;
        free_ns = MAXIMUM(free_ns, one->end_ns);
    }
    builder->usual_latency_ns = median_or(&latencies, TYPICAL_LATENCY_NS);
    builder->usual_gap_ns = median_or(&gaps, TYPICAL_GAP_NS);
}

/* Add a node of the host that lasts until `timing.end_ns`. */
static uint32_t add_host_node(struct builder *builder, struct step_node node,
                              struct step_label label, struct node_timing timing)
{
    timing.start_ns = timing.ready_ns;
    timing.cause = timing.cause == NONE ? builder->last_host : timing.cause;
    if (node.kind != NODE_HOST || label.name)
        node.duration_ns -= aside_ns(builder->context->aside, timing.ready_ns, timing.end_ns);
    builder->now_ns = MAXIMUM(builder->now_ns, timing.end_ns);
    return builder->last_host = draft_add(builder->draft, node, label, timing);
}

/* Give the host's time up to `end_ns` to the lines that it was on. `next` may be NULL. */
static void follow_host(struct builder *builder, int64_t end_ns, const struct host_call *next)
{
    int64_t gap_ns = end_ns - builder->now_ns;
    if (gap_ns <= 0)
        return;
    wall_slice_array *slices = &builder->host_slices.slices;
    slices->count = 0;
    struct host_gap gap = {.start_ns = builder->now_ns,
                           .end_ns = end_ns,
                           .previous_call = builder->last_call,
                           .next_call = next ? next->event : NONE};
    struct launch wait = {.event = NONE, .blame = next ? next->blame : 0};
    if (next && next->kind <= CALL_WAIT)
        gap.next = next->work ? launch_of(builder, next->work) : &wait;
    idle_blame_host(&builder->host, gap);
    set_slices_aside(builder->context->aside, slices, 0);
    uint32_t first = (uint32_t)builder->draft->graph.nodes.count;
    ARRAY_EACH(slice, *slices) {
        bool is_traced = slice->activity == ACTIVITY_STALL && builder->context->sees_host &&
                         slice->duration_ns < (int64_t)slice->event_count * DENSE_EVENT_NS;
        bool is_aside = slice->activity == ACTIVITY_RECORDER || slice->activity == ACTIVITY_WARM_UP;
        add_host_node(builder,
                      (struct step_node){.kind = NODE_HOST,
                                         .duration_ns = is_aside ? 0 : slice->duration_ns,
                                         .after = NONE,
                                         .flags = is_traced ? NODE_IS_TRACED : 0},
                      (struct step_label){.blame = slice->blame, .activity = slice->activity},
                      (struct node_timing){.ready_ns = slice->start_ns,
                                           .end_ns = slice->start_ns + slice->duration_ns,
                                           .cause = NONE});
    }
    if (gap_ns >= STALL_NS)
        ARRAY_PUSH(builder->stalls, (struct host_stall){.nodes = {first, (uint32_t)slices->count},
                                                        .turn = builder->turn,
                                                        .duration_ns = gap_ns});
}

static struct step_label label_of_call(const struct builder *builder, const struct host_call *call,
                                       blame_id blame)
{
    return (struct step_label){.name = wall_event(builder->context, call->event)->name,
                               .blame = blame,
                               .activity = ACTIVITY_DISPATCH};
}

/* The time until which a call was blocked by work ahead of it, rather than working. However long
 * it is, a call that goes on after the device has run out of work was not blocked. */
static int64_t blocked_until(const struct builder *builder, const struct host_call *call)
{
    const struct launch_queue *queue = &builder->waits->queue;
    int64_t waited_ns = launch_queue_wait_ns(queue, call->event);
    int64_t busy_until_ns = MAXIMUM(builder->history.last_to_end.end_ns,
                                    builder->starts_behind ? builder->window_start_ns : INT64_MIN);
    if (waited_ns && !(queue->is_backed_up && queue->is_backed_up[call->event]))
        waited_ns -= TYPICAL_CALL_NS;
    if (busy_until_ns < call->start_ns + waited_ns - STALL_NS)
        return call->start_ns;
    return MAXIMUM(call->start_ns, MINIMUM(call->start_ns + waited_ns, busy_until_ns));
}

static void add_launch(struct builder *builder, const struct host_call *call, bool then_waits)
{
    uint32_t stream = stream_of(builder, call->work);
    follow_host(builder, call->start_ns, call);
    struct node_timing timing = {
        .ready_ns = builder->now_ns, .end_ns = call->end_ns, .cause = NONE};
    if (then_waits) {
        timing.end_ns = MINIMUM(call->end_ns, call->start_ns + TYPICAL_CALL_NS);
    } else {
        int64_t until_ns = MINIMUM(blocked_until(builder, call), call->work->start_ns);
        if (until_ns > timing.ready_ns) {
            timing.ready_ns = until_ns;
            struct past_work freed = ended_by(&builder->history, stream, call->end_ns).work;
            timing.cause = freed.end_ns > call->start_ns ? freed.node : NONE;
        }
    }
    bool is_replay = event_role(builder->context->execution, call->event) == ROLE_GRAPH_LAUNCH;
    int64_t issued_ns = MINIMUM(timing.end_ns, call->work->start_ns) - TYPICAL_CALL_NS;
    if (!is_replay && issued_ns - timing.ready_ns >= STALL_NS) { // It stalls like any other code.
        builder->now_ns = timing.ready_ns;
        builder->last_host = timing.cause == NONE ? builder->last_host : timing.cause;
        follow_host(builder, issued_ns, call);
        timing =
            (struct node_timing){.ready_ns = issued_ns, .end_ns = timing.end_ns, .cause = NONE};
    }
    builder->launch_node =
        add_host_node(builder,
                      (struct step_node){.kind = NODE_LAUNCH,
                                         .duration_ns = timing.end_ns - timing.ready_ns,
                                         .after = NONE,
                                         .flags = is_replay ? NODE_REPLAYED : 0},
                      label_of_call(builder, call, launch_of(builder, call->work)->blame), timing);
    builder->issued_ns = timing.ready_ns;
    builder->turn++;
}

/* Make `stream` wait for the other streams, and return the work that ended last. A wait that
 * delayed nothing is kept if the host asked for one, since a change can make it bind. */
static struct past_work add_stream_waits(struct builder *builder, uint32_t stream,
                                         const struct device_interval *work, struct past_work last,
                                         bool is_late)
{
    const struct stream_history *history = &builder->history;
    bool was_asked = builder->stream_wait_ns != NO_STREAM_WAIT;
    for (size_t i = 0; (was_asked || is_late) && i < history->recent_count; i++) {
        struct dependency other = ended_by(history, history->recent[i], work->start_ns);
        bool binds = is_late && other.work.end_ns > work->start_ns - WAKE_UP_NS;
        if (other.stream == stream || other.stream == NONE ||
            !(binds || (other.is_latest && other.work.launched_ns <= builder->stream_wait_ns)))
            continue;
        struct step_node node = node_after(NODE_STREAM_WAIT, other);
        node.stream = (uint16_t)stream;
        draft_add(builder->draft, node, (struct step_label){.activity = ACTIVITY_DISPATCH},
                  (struct node_timing){.end_ns = INT64_MIN, .cause = NONE});
        last = other.work.end_ns > last.end_ns ? other.work : last;
    }
    return last;
}

static int32_t as_delay(int64_t ns)
{
    return (int32_t)MINIMUM(MAXIMUM(ns, INT32_MIN), INT32_MAX);
}

/* The edge that was ready last gets its recorded delay, and the other the usual one. */
static uint32_t add_work(struct builder *builder, const struct host_call *call, uint32_t stream)
{
    const struct device_interval *work = call->work;
    int64_t issued_ns = call->is_helpers ? call->start_ns : builder->issued_ns;
    int64_t launched_ns = issued_ns + builder->usual_latency_ns;
    struct past_work last = ended_by(&builder->history, stream, INT64_MAX).work;
    if (stream < builder->recorded.streams.count)
        last = pass_recorded_waits(&builder->recorded, stream, work->start_ns, last);
    bool is_first = !builder->history.streams.items[stream].count;
    int64_t late_ns = work->start_ns - MAXIMUM(launched_ns, last.end_ns + builder->usual_gap_ns);
    last = add_stream_waits(builder, stream, work, last, late_ns > TYPICAL_CALL_NS);
    bool follows_stream = last.end_ns + builder->usual_gap_ns >= launched_ns;
    int64_t launch_delay_ns = work->start_ns - issued_ns;
    int64_t stream_delay_ns = work->start_ns - last.end_ns;
    int64_t *bound_ns = follows_stream ? &stream_delay_ns : &launch_delay_ns;
    *bound_ns -= aside_ns(builder->context->aside, work->start_ns - *bound_ns, work->start_ns);
    bool is_behind =
        work->start_ns <= builder->window_start_ns || (is_first && builder->starts_behind);
    if (follows_stream || is_behind)
        launch_delay_ns = MINIMUM(launch_delay_ns, builder->usual_latency_ns);
    if (!follows_stream || is_behind)
        stream_delay_ns = MINIMUM(stream_delay_ns, builder->usual_gap_ns);
    if (call->is_helpers && !follows_stream)
        launch_delay_ns += issued_ns - builder->now_ns;

    const struct launch *launch = launch_of(builder, work);
    struct step_label label = {.name = wall_event(builder->context, launch->event)->name,
                               .blame = launch->blame,
                               .activity = work->activity};
    bool is_replay = event_role(builder->context->execution, call->event) == ROLE_GRAPH_LAUNCH;
    bool joins = work->activity == ACTIVITY_COMMUNICATION &&
                 describe_collective(&builder->collectives, launch, &label);
    uint32_t launcher = call->is_helpers ? builder->last_host : builder->launch_node;
    return draft_add(
        builder->draft,
        (struct step_node){.kind = NODE_WORK,
                           .duration_ns = work->end_ns - work->start_ns,
                           .launch_delay_ns = as_delay(launch_delay_ns),
                           .stream_delay_ns = as_delay(stream_delay_ns),
                           .after = NONE,
                           .stream = (uint16_t)stream,
                           .flags = (uint8_t)((is_replay ? NODE_REPLAYED : 0) |
                                              (joins ? NODE_COLLECTIVE : 0) |
                                              (call->is_helpers ? NODE_FROM_HELPER : 0))},
        label,
        (struct node_timing){.ready_ns = follows_stream ? last.end_ns : issued_ns,
                             .start_ns = work->start_ns,
                             .end_ns = work->end_ns,
                             .cause = follows_stream ? last.node : launcher});
}

static void add_wait(struct builder *builder, const struct host_call *call)
{
    follow_host(builder, call->start_ns, call);
    struct slice name = text_get(builder->context->joined->symbols,
                                 wall_event(builder->context, call->event)->name);
    struct dependency work = host_waited_for(&builder->recorded, call);
    struct step_node node = node_after(NODE_WAIT, work);
    if (names_device_wait(name) &&
        builder->history.last_to_end.end_ns < call->end_ns + WAKE_UP_NS) {
        work.work = builder->history.last_to_end;
        node = (struct step_node){.kind = NODE_WAIT, .after = NONE, .flags = NODE_AFTER_ALL};
    }
    struct node_timing timing = {
        .ready_ns = builder->now_ns, .end_ns = call->end_ns, .cause = NONE};
    if (work.work.end_ns > timing.ready_ns) {
        timing.ready_ns = MINIMUM(work.work.end_ns, call->end_ns);
        timing.cause = work.work.node;
    }
    if (builder->starts_behind)
        timing.ready_ns = MAXIMUM(timing.ready_ns, MINIMUM(builder->window_start_ns, call->end_ns));
    node.duration_ns = call->end_ns - timing.ready_ns;
    node.flags |= call->measures ? NODE_MEASURES : 0;
    add_host_node(builder, node, label_of_call(builder, call, call->blame), timing);
}

static void add_allocation(struct builder *builder, const struct host_call *call)
{
    follow_host(builder, call->start_ns, call);
    blame_id blame = idle_blame_call(&builder->host, call->event);
    add_host_node(
        builder,
        (struct step_node){
            .kind = NODE_HOST, .duration_ns = call->end_ns - builder->now_ns, .after = NONE},
        label_of_call(builder, call, blame),
        (struct node_timing){.ready_ns = builder->now_ns, .end_ns = call->end_ns, .cause = NONE});
}

/* The queue is as deep as the profile shows it, which is deeper than usual on some devices. */
static void note_pending(struct builder *builder, const struct host_call *call)
{
    ARRAY_PUSH(builder->queue, call->work->end_ns);
    while (builder->queue_front < builder->queue.count &&
           builder->queue.items[builder->queue_front] <= call->end_ns)
        builder->queue_front++;
    size_t pending =
        MINIMUM(builder->queue.count - builder->queue_front + 1, (size_t)DEEPEST_QUEUE);
    builder->draft->graph.queue_depth =
        MAXIMUM(builder->draft->graph.queue_depth, (uint32_t)pending);
}

static void note_work(struct builder *builder, const struct device_interval *work, uint32_t node)
{
    stream_history_add(&builder->history, stream_of(builder, work),
                       (struct past_work){work->end_ns, work->launched_ns, node});
}

/* `calls` are those of one step. */
static void add_calls(struct builder *builder, const struct host_call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct host_call *call = &calls[i];
        if (call->kind == CALL_STREAM_WAIT) {
            if (!add_recorded_stream_wait(&builder->recorded, call))
                builder->stream_wait_ns = call->start_ns;
            continue;
        }
        if (call->kind == CALL_BLOCKED) { // The launch nodes' queue stands for this time.
            follow_host(builder, call->start_ns, call);
            builder->now_ns = MAXIMUM(builder->now_ns, blocked_until(builder, call));
        } else if (call->kind == CALL_WAIT) {
            add_wait(builder, call);
        } else if (call->kind == CALL_ALLOCATION) {
            add_allocation(builder, call);
        } else {
            if (!call->is_helpers && (!i || call[-1].event != call->event)) {
                add_launch(builder, call,
                           i + 1 < count && call[1].kind == CALL_WAIT &&
                               call[1].event == call->event);
                note_pending(builder, call);
            }
            note_work(builder, call->work, add_work(builder, call, stream_of(builder, call->work)));
        }
        if (call->is_helpers)
            continue;
        builder->last_call = call->event;
        builder->stream_wait_ns =
            call->kind == CALL_LAUNCH ? NO_STREAM_WAIT : builder->stream_wait_ns;
    }
}

/* A loaded host turns some short gaps into stalls, at other launches in each step. */
static void mark_jitter(struct builder *builder, size_t steps)
{
    SCOPED_TABLE(counts);
    ARRAY_EACH(stall, builder->stalls) {
        uint32_t count = table_get(&counts, stall->turn);
        table_put(&counts, stall->turn, count == NONE ? 1 : count + 1);
    }
    ARRAY_EACH(stall, builder->stalls)
        for (uint32_t i = 0; stall->duration_ns < LONGEST_JITTER_NS && i < stall->nodes.count &&
                             2 * (size_t)table_get(&counts, stall->turn) < steps;
             i++)
            builder->draft->graph.nodes.items[stall->nodes.first + i].flags |= NODE_IS_JITTER;
}

/* The host's part of a period, which is earlier than the period if the host runs ahead. */
static struct period host_period(const struct process_times *process, size_t index,
                                 host_call_array calls)
{
    struct period period = process->periods.items[index];
    if (!period.step) {
        int64_t end_ns = period.end_ns;
        size_t first = 0;
        while (first + 1 < calls.count && calls.items[first].kind != CALL_LAUNCH)
            first++;
        period.start_ns = period.end_ns = calls.items[first].start_ns;
        ARRAY_EACH(call, calls)
            if (call->start_ns <= end_ns)
                period.end_ns = MAXIMUM(period.end_ns, call->start_ns + 1);
        return period;
    }
    const struct step *step = period.step;
    bool is_followed = index + 1 < process->periods.count &&
                       (step[1].number - 1 == step->number || step[1].start_ns < step->end_ns);
    return (struct period){step->start_ns, is_followed ? step[1].start_ns : step->end_ns, step};
}

static int64_t recorder_stalls_ns(aside_span_array spans, struct period period)
{
    int64_t sum_ns = 0;
    ARRAY_EACH(span, spans)
        if (span->activity == ACTIVITY_RECORDER && span->start_ns < period.end_ns &&
            span->end_ns > period.start_ns)
            sum_ns += span->end_ns - span->start_ns;
    return sum_ns;
}

static enum host_tracing tracing_of(const struct wall_context *context)
{
    const struct execution *execution = context->execution;
    if (!context->sees_host || execution->profile->timing.is_present)
        return TRACING_NONE;
    if (execution->has_frames)
        return TRACING_STACKS;
    ARRAY_EACH(call, execution->calls)
        if (execution->parent[*call] != NONE &&
            wall_event(context, execution->parent[*call])->category == CATEGORY_OPERATOR)
            return TRACING_OPERATORS;
    return TRACING_NONE;
}

static void builder_init(struct builder *builder, struct device_intervals work,
                         host_call_array calls)
{
    const struct process_times *process = builder->process;
    builder->last_host = builder->last_call = builder->launch_node = NONE;
    builder->now_ns = builder->stream_wait_ns = NO_STREAM_WAIT;
    builder->window_start_ns = process->periods.items[0].start_ns;
    builder->starts_behind =
        builder->window_start_ns - host_period(process, 0, calls).start_ns >= STALL_NS;
    builder->host_context = *builder->context;
    builder->host_context.wall = &builder->host_slices;
    idle_context_init(&builder->host, &builder->host_context, process->pid);
    stream_history_init(&builder->history);
    recorded_waits_init(&builder->recorded, builder->context, process->pid, &builder->history,
                        builder->draft);
    collective_notes_init(&builder->collectives, builder->context);
    find_usual_delays(builder, work);
    ARRAY_EACH(one, work)
        if (predates_profile(one))
            note_work(builder, one, NONE);
}

static void builder_deinit(struct builder *builder)
{
    idle_context_deinit(&builder->host);
    wall_deinit(&builder->host_slices);
    stream_history_deinit(&builder->history);
    recorded_waits_deinit(&builder->recorded);
    collective_notes_deinit(&builder->collectives);
    free(builder->stalls.items);
    free(builder->queue.items);
}

void build_device_graph(const struct wait_finder *waits, const struct process_times *process,
                        struct device_intervals work, host_call_array calls, struct range periods,
                        struct graph_draft *draft)
{
    const struct wall_context *context = waits->context;
    SCOPED(builder_deinit)
    struct builder builder = {
        .context = context, .waits = waits, .process = process, .draft = draft};
    builder_init(&builder, work, calls);
    size_t expected = calls.count / process->periods.count * periods.count * NODES_PER_CALL;
    ARRAY_RESERVE(draft->graph.nodes, expected);
    ARRAY_RESERVE(draft->timings, expected);
    size_t next = 0;
    for (size_t i = periods.first; i < periods.first + periods.count; i++) {
        struct period host = host_period(process, i, calls);
        for (; next < calls.count && calls.items[next].start_ns < host.start_ns; next++)
            if (calls.items[next].work)
                note_work(&builder, calls.items[next].work, NONE);
        size_t first = next;
        while (next < calls.count && calls.items[next].start_ns < host.end_ns)
            next++;
        const struct step_time *time = &context->wall->steps.items[process->first_step + i];
        draft_add_step(draft, time);
        builder.now_ns = MAXIMUM(builder.now_ns, host.start_ns);
        builder.turn = 0;
        add_calls(&builder, calls.items + first, next - first);
        follow_host(&builder, host.end_ns, NULL);
        if (time->recorder_ns && context->wall->unrecorded_step_ns)
            draft_remove_overhead(draft,
                                  time->recorder_ns - recorder_stalls_ns(context->aside, host));
    }
    mark_jitter(&builder, periods.count);
    draft->graph.stream_count = (uint32_t)builder.history.streams.count;
    draft->graph.tracing = tracing_of(context);
}
