#include "account/summarize.h"

#include <float.h>
#include <stdio.h>

#include "account/stall_events.h"
#include "base/runs.h"
#include "conventions/operators.h"
#include "conventions/ownership.h"

struct busy_span {
    int64_t start_ns, end_ns;
    text_id device;
    int32_t step;
};

/* A frame came from the profile if one of its events has the frame's name. */
static void find_whole_functions(struct summary *summary)
{
    const struct symbols *symbols = summary->symbols;
    SCOPED_BUFFER(name);
    ARRAY_EACH(key, summary->keys) {
        struct shares shares = summary_shares(summary, *key);
        for (size_t i = 0; i < shares.count; i++) {
            frame_id id = shares.items[i].source;
            struct frame frame = frame_get(symbols, id);
            if (!id || frame.text || table_get(&summary->whole_functions, id) != NONE)
                continue;
            name.length = 0;
            buffer_printf(&name, "%s(%u): %s", text_get(symbols, frame.file).data, frame.line,
                          text_get(symbols, frame.function).data);
            table_put(&summary->whole_functions, id,
                      pool_find(&symbols->texts, buffer_slice(&name)) != 0);
        }
    }
}

/* The user asked for 0.01, not for the float nearest to it. */
static double as_written(float probability)
{
    char text[32];
    snprintf(text, sizeof(text), "%.*g", FLT_DIG, (double)probability);
    double short_form = strtod(text, NULL);
    return (float)short_form == probability ? short_form : probability;
}

/* Finds the key and the values that a measurement adds to. */
struct collector {
    struct summary *summary;
    struct table host_keys[ACTIVITY_COUNT];
    ARRAY(struct table) launch_keys; // For each kind of workload.
    struct table kinds;              // From what a key keeps of a workload to one of those.
    index_array latest;              // For each key, the values that it last added to, or NONE.
    text_id idle_names[ACTIVITY_COUNT];
};

static uint32_t add_key(struct collector *collector, struct table *known, struct summary_key key)
{
    uint32_t index = (uint32_t)collector->latest.count;
    table_put(known, pair_key(key.kernel, key.blame), index);
    ARRAY_PUSH(collector->summary->keys, key);
    ARRAY_PUSH(collector->latest, NONE);
    return index;
}

/* `empty` gives the key, step and sample. summary_sort() later joins the items that repeat. */
static void collect(struct collector *collector, struct summary_values empty, enum metric metric,
                    int64_t amount)
{
    struct summary *summary = collector->summary;
    uint32_t *latest = &collector->latest.items[empty.key];
    struct summary_values *values = *latest == NONE ? NULL : &summary->values.items[*latest];
    if (values && values->step == empty.step && values->sample == empty.sample &&
        values_add(summary, values, metric, amount))
        return;
    *latest = (uint32_t)summary->values.count;
    values_add(summary, &empty, metric, amount);
    ARRAY_PUSH(summary->values, empty);
}

static text_id code_of(const struct attribution *attribution, blame_id blame)
{
    uint32_t site = blame_get(attribution->blames, blame).site;
    return site == NONE ? 0 : attribution->map->sites.items[site].code;
}

static struct table *keys_like(struct collector *collector, struct workload workload)
{
    uint32_t kind = (uint32_t)workload.precision << 24 | (uint32_t)workload.inefficiency << 16 |
                    (uint32_t)workload.device << 8 | workload.is_estimated;
    uint32_t index = kind ? table_get(&collector->kinds, kind) : 0;
    if (index >= collector->launch_keys.count) {
        index = (uint32_t)collector->launch_keys.count;
        table_put(&collector->kinds, kind, index);
        ARRAY_PUSH(collector->launch_keys, (struct table){0});
    }
    return &collector->launch_keys.items[index];
}

static void collect_launches(struct collector *collector, const struct attribution *attribution)
{
    SCOPED_TABLE(activities);
    double probability = 1;
    ARRAY_EACH(launch, attribution->launches) {
        if (launch->is_warm_up)
            continue;
        const struct event *event = launch_event(attribution, launch);
        size_t position = (size_t)(launch - attribution->launches.items);
        struct workload workload = launch_workload(attribution, position);
        struct table *known = keys_like(collector, workload);
        uint32_t key = table_get(known, pair_key(event->name, launch->blame));
        if (key >= collector->latest.count)
            key = add_key(collector, known,
                          (struct summary_key){.kernel = event->name,
                                               .blame = launch->blame,
                                               .code = code_of(attribution, launch->blame),
                                               .activity = launch_activity(
                                                   collector->summary->symbols, event, &activities),
                                               .precision = workload.precision,
                                               .inefficiency = workload.inefficiency,
                                               .device = workload.device,
                                               .is_estimated = workload.is_estimated});
        if ((float)probability != launch->probability)
            probability = as_written(launch->probability);
        struct summary_values empty = {.key = key,
                                       .step = launch->step,
                                       .sample = probability < 1 ? launch->sample : NONE,
                                       .probability = probability};
        collect(collector, empty, METRIC_CALLS, 1);
        collect(collector, empty, METRIC_TIME, event->duration_ns);
        if (workload.bytes) {
            collect(collector, empty, METRIC_COUNTED_TIME, event->duration_ns);
            collect(collector, empty, METRIC_FLOPS, attribution->counts[position].flops);
            collect(collector, empty, METRIC_BYTES, attribution->counts[position].bytes);
        }
    }
}

static struct summary_values host_values(struct collector *collector, struct summary_key key,
                                         int32_t step)
{
    struct table *known = &collector->host_keys[key.activity];
    uint32_t index = table_get(known, pair_key(key.kernel, key.blame));
    return (struct summary_values){
        .key = index < collector->latest.count ? index : add_key(collector, known, key),
        .step = step,
        .sample = NONE,
        .probability = 1};
}

static struct summary_values slice_values(struct collector *collector,
                                          const struct attribution *attribution,
                                          const struct wall_slice *slice)
{
    struct summary_key key = {.kernel = slice->name ? slice->name
                                                    : collector->idle_names[slice->activity],
                              .blame = slice->blame,
                              .code = slice->name ? code_of(attribution, slice->blame) : 0,
                              .activity = slice->activity};
    return host_values(collector, key, slice->step);
}

static void collect_wall_time(struct collector *collector, const struct attribution *attribution)
{
    const struct summary *summary = collector->summary;
    const struct wall *wall = &attribution->wall;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        collector->idle_names[activity] =
            text_intern_string(attribution->profile->symbols, idle_name(activity));
    for (uint32_t i = 0; wall->slices.count && i < summary->keys.count; i++) {
        struct summary_key key = summary->keys.items[i];
        table_put(&collector->host_keys[key.activity], pair_key(key.kernel, key.blame), i);
    }
    ARRAY_EACH(slice, wall->slices)
        collect(collector, slice_values(collector, attribution, slice), METRIC_WALL,
                slice->duration_ns);
    ARRAY_EACH(wait, wall->waits) {
        struct summary_values empty =
            host_values(collector, (struct summary_key){.kernel = wait->name, .blame = wait->blame},
                        wait->step);
        collect(collector, empty, METRIC_WAITS, !wait->continues);
        collect(collector, empty, METRIC_WAIT_TIME, wait->duration_ns);
        collect(collector, empty, METRIC_WAIT_GAIN, wait->gain_ns);
    }
}

static void collect_graph(struct collector *collector, const struct attribution *attribution,
                          const struct step_graph *graph)
{
    struct step_graph copy = {.stream_count = graph->stream_count,
                              .queue_depth = graph->queue_depth,
                              .tracing = graph->tracing};
    ARRAY_RESERVE(copy.nodes, graph->nodes.count);
    ARRAY_EACH(node, graph->nodes)
        ARRAY_PUSH(copy.nodes, *node);
    ARRAY_EACH(label, graph->labels) {
        struct wall_slice slice = {
            .name = label->name, .blame = label->blame, .activity = label->activity};
        uint32_t key = slice_values(collector, attribution, &slice).key;
        ARRAY_PUSH(copy.labels, (struct step_label){.bytes = label->bytes,
                                                    .group = label->group,
                                                    .key = key,
                                                    .route = label->route});
    }
    ARRAY_PUSH(collector->summary->graphs, copy);
}

static void collect_peak(struct collector *collector, const struct attribution *attribution)
{
    ARRAY_EACH(live, attribution->memory.at_peak) {
        struct summary_key key = {.kernel = text_intern_string(attribution->profile->symbols,
                                                               live_bytes_name(live->kind)),
                                  .blame = live->blame,
                                  .live_kind = live->kind};
        collect(collector, host_values(collector, key, NO_STEP), METRIC_PEAK_BYTES, live->bytes);
    }
}

static void collect_values(struct summary *summary, const struct attribution *attribution)
{
    struct collector collector = {.summary = summary};
    ARRAY_PUSH(collector.launch_keys, (struct table){0});
    collect_launches(&collector, attribution);
    collect_wall_time(&collector, attribution);
    collect_peak(&collector, attribution);
    ARRAY_EACH(graph, attribution->wall.graphs)
        collect_graph(&collector, attribution, graph);
    ARRAY_EACH(slice, attribution->wall.critical)
        collect(&collector, slice_values(&collector, attribution, slice), METRIC_CRITICAL,
                slice->duration_ns);
    ARRAY_EACH(known, collector.launch_keys)
        table_deinit(known);
    free(collector.launch_keys.items);
    table_deinit(&collector.kinds);
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        table_deinit(&collector.host_keys[activity]);
    free(collector.latest.items);
}

static void copy_measurements(struct summary *summary, const struct attribution *attribution)
{
    const struct wall *wall = &attribution->wall;
    summary->unrecorded_step_ns = wall->unrecorded_step_ns;
    summary->device_count = wall->device_count;
    summary->devices = attribution->devices;
    if (!summary->devices.count)
        summary->devices = (struct device_kinds){{profile_device_of(attribution->profile, 0)}, 1};
    summary->memory = attribution->memory.facts;
    summary->memory_curve.point_count = attribution->memory.curve.point_count;
    summary->memory_curve.duration_ns = attribution->memory.curve.duration_ns;
    ARRAY_EACH(band, attribution->memory.curve.bands)
        ARRAY_PUSH(summary->memory_curve.bands, *band);
    ARRAY_EACH(time, wall->steps)
        ARRAY_PUSH(summary->steps, *time);
    ARRAY_EACH(event, attribution->compile_events)
        ARRAY_PUSH(summary->compile_events, *event);
}

static int compare_spans(const void *first, const void *second, void *unused)
{
    (void)unused;
    const struct busy_span *a = first, *b = second;
    if (a->device != b->device)
        return COMPARE(a->device, b->device);
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : COMPARE(a->step, b->step);
}

static struct busy_span span_of(const struct attribution *attribution, const struct launch *launch)
{
    const struct event *event = launch_event(attribution, launch);
    return (struct busy_span){.start_ns = event->start_ns,
                              .end_ns = event_end(event),
                              .device = profile_track(attribution->profile, event->track).pid,
                              .step = launch->step};
}

/* `last` is the span before, with the latest end so far. Return false if `span` is out of order. */
static bool add_busy_span(struct summary *summary, struct busy_span *last, struct busy_span span)
{
    if (compare_spans(last, &span, NULL) > 0)
        return false;
    int64_t from_ns =
        span.device == last->device ? MAXIMUM(span.start_ns, last->end_ns) : span.start_ns;
    *last = span;
    last->end_ns = MAXIMUM(span.end_ns, from_ns);
    if (span.end_ns <= from_ns)
        return true;
    if (!summary->busy.count || ARRAY_LAST(summary->busy).step != span.step)
        ARRAY_PUSH(summary->busy, (struct busy_time){span.step, 0});
    ARRAY_LAST(summary->busy).time_ns += span.end_ns - from_ns;
    return true;
}

static int compare_busy_times(const void *first, const void *second)
{
    return COMPARE(((const struct busy_time *)first)->step,
                   ((const struct busy_time *)second)->step);
}

/* Leave one item for each step. */
static void merge_busy_times(struct summary *summary)
{
    struct busy_time *items = summary->busy.items;
    size_t kept = 1;
    while (kept < summary->busy.count && items[kept - 1].step < items[kept].step)
        kept++;
    if (kept >= summary->busy.count)
        return;
    ARRAY_SORT(summary->busy, compare_busy_times);
    kept = 0;
    ARRAY_EACH(busy, summary->busy) {
        if (kept && items[kept - 1].step == busy->step)
            items[kept - 1].time_ns += busy->time_ns;
        else
            items[kept++] = *busy;
    }
    summary->busy.count = kept;
}

/* The launches of one stream are in order already, and then need no copy to sort. */
static void measure_busy_time(struct summary *summary, const struct attribution *attribution)
{
    const struct busy_span none = {.start_ns = INT64_MIN, .end_ns = INT64_MIN, .step = NO_STEP};
    struct busy_span last = none;
    bool in_order = true;
    ARRAY_EACH(launch, attribution->launches)
        in_order = in_order && (launch->is_warm_up ||
                                add_busy_span(summary, &last, span_of(attribution, launch)));
    if (!in_order) {
        ARRAY(struct busy_span) spans = {0};
        ARRAY_RESERVE(spans, attribution->launches.count);
        ARRAY_EACH(launch, attribution->launches)
            if (!launch->is_warm_up)
                ARRAY_PUSH(spans, span_of(attribution, launch));
        ARRAY_SORT_RUNS(spans, compare_spans, NULL);
        summary->busy.count = 0;
        last = none;
        ARRAY_EACH(span, spans)
            add_busy_span(summary, &last, *span);
        free(spans.items);
    }
    merge_busy_times(summary);
}

/* 0, for unknown, if a damaged profile's times overflow. */
static int64_t since_1970(const struct profile *profile, int64_t time_ns)
{
    return __builtin_add_overflow(profile->base_ns, time_ns, &time_ns) ? 0 : time_ns;
}

/* Steps that kblame finds by itself count from the same number in every profile. */
static bool has_step_mark(const struct summary *summary)
{
    if (!summary->values.count)
        return false;
    SCOPED_FREE char *mark = format_text("ProfilerStep#%d", ARRAY_LAST(summary->values).step);
    return pool_find(&summary->symbols->texts, slice_of(mark));
}

void summary_init(struct summary *summary, const struct attribution *attribution)
{
    const struct profile *profile = attribution->profile;
    *summary = (struct summary){
        .symbols = profile->symbols,
        .blames = attribution->blames,
        .source_files = &attribution->map->source_files,
        .name = slice_of(profile->name),
        .rank = profile->rank,
        .cut = profile->cut,
        .lost_work = attribution->lost_work,
        .is_jax = profile->format.is_xla,
        .is_snapshot = profile->format.is_snapshot,
        .fingerprint = profile->fingerprint,
        .source = {.host = text_get(profile->symbols, profile->host),
                   .pid = text_get(profile->symbols, profile_pid(profile)),
                   .start_ns = since_1970(profile, profile->start_ns),
                   .end_ns = since_1970(profile, profile->end_ns)},
        .on_device = profile->device_work_count > 0,
    };
    slice_split_last(summary->name, "/", NULL, &summary->name);
    collect_values(summary, attribution);
    copy_measurements(summary, attribution);
    summary_sort(summary);
    summary->numbers_steps = has_step_mark(summary);
    if (profile->format.clue != CLUE_PLACES)
        find_whole_functions(summary);
    if (summary->on_device)
        measure_busy_time(summary, attribution);
}

void summary_list_steps(const struct summary *summary, struct table *held)
{
    ARRAY_EACH(values, summary->values)
        table_put(held, (uint32_t)values->step, 0);
    ARRAY_EACH(time, summary->steps)
        table_put(held, (uint32_t)time->step, 0);
}

static void keep_steps_if(struct summary *summary, bool (*keeps)(const void *, int32_t step),
                          const void *context)
{
    size_t before = summary->values.count + summary->steps.count, kept = 0;
    ARRAY_EACH(values, summary->values)
        if (keeps(context, values->step))
            summary->values.items[kept++] = *values;
    summary->values.count = kept;
    kept = 0;
    ARRAY_EACH(busy, summary->busy)
        if (keeps(context, busy->step))
            summary->busy.items[kept++] = *busy;
    summary->busy.count = kept;
    kept = 0;
    ARRAY_EACH(time, summary->steps)
        if (keeps(context, time->step))
            summary->steps.items[kept++] = *time;
    summary->steps.count = kept;
    summary->is_partial |= summary->values.count + summary->steps.count < before;
    if (!keeps(context, NO_STEP)) // The peak is the whole profile's, and belongs to no step.
        summary->memory_curve.bands.count = 0;
}

static bool is_chosen(const void *steps, int32_t step)
{
    return number_choice_has(steps, step);
}

static bool is_not_held(const void *held, int32_t step)
{
    return table_get(held, (uint32_t)step) == NONE;
}

void summary_keep_steps(struct summary *summary, const struct number_choice *steps)
{
    keep_steps_if(summary, is_chosen, steps);
}

size_t summary_drop_steps(struct summary *summary, const struct table *held)
{
    SCOPED_TABLE(before);
    SCOPED_TABLE(after);
    summary_list_steps(summary, &before);
    keep_steps_if(summary, is_not_held, held);
    summary_list_steps(summary, &after);
    return before.count - after.count;
}

void summary_keep_stage(struct summary *summary, enum stage stage)
{
    struct number_choice steps = steps_of_stage(summary->steps.items, summary->steps.count, stage);
    summary_keep_steps(summary, &steps);
    free(steps.ranges.items);
}

bool summary_frame_is_users(const struct summary *summary, frame_id frame)
{
    text_id file = frame_get(summary->symbols, frame).file;
    bool vouched = table_get(summary->source_files, file) != NONE;
    return ownership_claim(&(struct ownership){0}, text_get(summary->symbols, file).data,
                           vouched) != CLAIM_NOTHING;
}

stack_id share_callers(const struct symbols *symbols, struct share share)
{
    stack_id stack = share.stack;
    while (stack && stack_get(symbols, stack).frame != share.source)
        stack = stack_get(symbols, stack).callers;
    return stack_get(symbols, stack).callers;
}

frame_id share_own_caller(const struct symbols *symbols, struct share share)
{
    if (!path_is_installed(text_get(symbols, frame_get(symbols, share.source).file)))
        return 0;
    bool is_outside = false;
    for (stack_id id = share.stack; id; id = stack_get(symbols, id).callers) {
        frame_id frame = stack_get(symbols, id).frame;
        struct slice path = text_get(symbols, frame_get(symbols, frame).file);
        if (is_outside && !path_is_installed(path) && !path_is_framework(path))
            return frame;
        is_outside |= frame == share.source;
    }
    return 0;
}

frame_array summary_flight_lines(const struct summary *summary)
{
    const flight_record *flight = summary->flight;
    frame_array lines = {0};
    if (!flight || summary->is_partial)
        return lines;
    struct stall_events stalls;
    stall_events_init(&stalls, flight);
    for (uint32_t i = 0; i < flight->n_node; i++) {
        const struct node_sums *sums = &stalls.nodes[i];
        if (sums->line != i || sums->stall_ns + sums->usual_ns < (double)flight->usual_ns / 100)
            continue;
        text_id file = pool_find(&summary->symbols->texts, node_file(flight, i));
        if (file && table_get(summary->source_files, file) != NONE)
            ARRAY_PUSH(lines, (struct frame){.file = file,
                                             .line = flight->frame[flight->node[i]->frame]->line});
    }
    stall_events_deinit(&stalls);
    return lines;
}
