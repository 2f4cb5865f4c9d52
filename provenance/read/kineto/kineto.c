#include "read/kineto/kineto.h"

#include "base/json.h"
#include "model/profile_builder.h"
#include "read/kineto/collectives.h"
#include "read/kineto/given_stacks.h"
#include "read/kineto/other_devices.h"
#include "read/kineto/shapes_and_memory.h"
#include "read/kineto/sync_notes.h"
#include "read/kineto/timing.h"
#include "read/kineto/trace_scan.h"

/* The last value of a field, which the next event most likely repeats. */
struct memo {
    char text[32];
    size_t length;
    uint32_t meaning;
};

struct tally {
    uint64_t count, first_offset;
};

struct indexer {
    struct profile *profile;
    struct kineto_options options;
    struct buffer scratch;
    struct memo category, pid, tid;
    struct track track;
    uint32_t track_id;
    struct stack_reader stacks;
    struct tally unended, untimed;
    size_t event_count, launch_count, uncategorized_count;
};

static inline bool memo_holds(const struct memo *memo, struct slice value)
{
    if (value.length != memo->length)
        return false;
    if (value.length > sizeof(uint64_t) * 2)
        return !memcmp(memo->text, value.data, value.length);
    // Values are followed by padding, so whole words may be read.
    __uint128_t a, b;
    memcpy(&a, memo->text, sizeof(a));
    memcpy(&b, value.data, sizeof(b));
    size_t spare_bits = (sizeof(a) - value.length) * 8;
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && !((a ^ b) << spare_bits);
}

static uint32_t memo_set(struct memo *memo, struct slice value, uint32_t meaning)
{
    memo->length = value.length <= sizeof(memo->text) ? value.length : 0;
    memcpy(memo->text, value.data, memo->length);
    memo->meaning = meaning;
    return meaning;
}

static text_id intern_value(struct indexer *indexer, struct slice value)
{
    return text_intern(indexer->profile->symbols, json_text(value, &indexer->scratch));
}

static inline text_id intern_repeated(struct indexer *indexer, struct memo *memo,
                                      struct slice value)
{
    if (!value.length)
        return 0;
    return memo_holds(memo, value) ? memo->meaning
                                   : memo_set(memo, value, intern_value(indexer, value));
}

enum category kineto_category(struct slice name)
{
    // The capitalized names are those of 2021.
#define CATEGORY(text, category)                                                                   \
    if (slice_is(name, text))                                                                      \
    return category
    CATEGORY("python_function", CATEGORY_FRAME);
    CATEGORY("cpu_op", CATEGORY_OPERATOR);
    CATEGORY("cuda_runtime", CATEGORY_LAUNCH);
    CATEGORY("kernel", CATEGORY_KERNEL);
    CATEGORY("cuda_driver", CATEGORY_LAUNCH);
    CATEGORY("gpu_memcpy", CATEGORY_MEMCPY);
    CATEGORY("gpu_memset", CATEGORY_MEMSET);
    CATEGORY("user_annotation", CATEGORY_ANNOTATION);
    CATEGORY("gpu_user_annotation", CATEGORY_DEVICE_NOTE);
    CATEGORY("cuda_sync", CATEGORY_DEVICE_NOTE);
    CATEGORY("mtia_ccp_events", CATEGORY_KERNEL);
    CATEGORY("Operator", CATEGORY_OPERATOR);
    CATEGORY("Runtime", CATEGORY_LAUNCH);
    CATEGORY("Kernel", CATEGORY_KERNEL);
    CATEGORY("Memcpy", CATEGORY_MEMCPY);
    CATEGORY("Memset", CATEGORY_MEMSET);
#undef CATEGORY
    // As of XPU, MTIA and PrivateUse1.
    return slice_ends(name, "_runtime") || slice_ends(name, "_driver") ? CATEGORY_LAUNCH
                                                                       : CATEGORY_OTHER;
}

static inline uint32_t track_of(struct indexer *indexer, const struct trace_event *event,
                                bool on_device)
{
    struct track track = {
        .pid = intern_repeated(indexer, &indexer->pid, event_field(event, FIELD_PID)),
        .tid = intern_repeated(indexer, &indexer->tid, event_field(event, FIELD_TID)),
        .on_device = on_device};
    if (!indexer->track_id || track.pid != indexer->track.pid || track.tid != indexer->track.tid ||
        track.on_device != indexer->track.on_device) {
        indexer->track = track;
        indexer->track_id = profile_add_track(indexer->profile, track);
    }
    return indexer->track_id;
}

static void tally_add(struct tally *tally, const struct trace_event *event)
{
    if (!tally->count++)
        tally->first_offset = event->offset;
}

static inline void read_times(struct indexer *indexer, const struct trace_event *source,
                              struct event *event)
{
    bool work = is_device_work(event->category);
    bool started = parse_microseconds(event_field(source, FIELD_TIME), &event->start_ns);
    bool ended = parse_microseconds(event_field(source, FIELD_DURATION), &event->duration_ns) &&
                 event->duration_ns >= 0 && event->duration_ns < DURATION_LIMIT_NS;
    if (!ended)
        event->duration_ns = 0;
    if (event_has(source, FIELD_FINISHED) && slice_is(source->fields[FIELD_FINISHED], "false"))
        event->flags |= EVENT_UNFINISHED;
    if (!started || (work && (!ended || (!event->start_ns && !event->duration_ns)))) {
        event->flags |= EVENT_UNTIMED;
        tally_add(&indexer->untimed, source);
    } else if (!ended) {
        event->flags |= EVENT_UNENDED;
        tally_add(&indexer->unended, source);
    }
}

static inline bool read_number(const struct trace_event *source, enum field field, uint64_t *number)
{
    return event_has(source, field) && parse_unsigned(source->fields[field], number);
}

static inline void read_links(struct indexer *indexer, const struct trace_event *source,
                              struct event *event)
{
    uint64_t number;
    bool is_operator = event->category == CATEGORY_OPERATOR;
    if (read_number(source, is_operator ? FIELD_SEQUENCE : FIELD_CORRELATION, &event->link))
        event->flags |= EVENT_LINKED;
    if (is_operator && read_number(source, FIELD_FORWARD_THREAD, &number) && number)
        event->flags |= EVENT_BACKWARD;
    if (!is_device_work(event->category)) {
        if (read_number(source, FIELD_EXTERNAL_ID, &number))
            event->external_id = (uint32_t)number;
    } else if (read_number(source, FIELD_GRAPH_NODE, &number)) {
        event->graph_node = graph_node_of(number);
        event->graph = graph_of(number);
    }
    if (event->category != CATEGORY_LAUNCH)
        return;
    indexer->launch_count++;
    if (event_has(source, FIELD_KERNEL))
        sorted_table_add(&indexer->profile->launched_kernels, indexer->profile->events.count - 1,
                         intern_value(indexer, source->fields[FIELD_KERNEL]));
}

static inline void index_slice(struct indexer *indexer, const struct trace_event *source)
{
    struct slice label = event_field(source, FIELD_CATEGORY),
                 name = event_field(source, FIELD_NAME);
    enum category category = label.length && memo_holds(&indexer->category, label)
                                 ? indexer->category.meaning
                                 : memo_set(&indexer->category, label,
                                            kineto_category(json_text(label, &indexer->scratch)));
    bool is_marker = category == CATEGORY_OPERATOR && slice_starts(name, "\"kblame::");
    if (is_marker) {
        category = slice_starts(name, "\"" LINE_MARKER)    ? CATEGORY_FRAME
                   : slice_starts(name, "\"" COUNT_MARKER) ? CATEGORY_OTHER
                                                           : CATEGORY_OPERATOR;
        indexer->profile->marks_counts |= category == CATEGORY_OTHER;
    }
    struct event *event = profile_add_event(indexer->profile, category);
    event->track = track_of(indexer, source, category >= CATEGORY_KERNEL);
    read_times(indexer, source, event);
    indexer->uncategorized_count += category == CATEGORY_OTHER;
    if (indexer->options.shapes_and_memory) {
        if (category == CATEGORY_OPERATOR && event_has(source, FIELD_INPUT_DIMS))
            read_operands(source, indexer->profile, &indexer->scratch);
        if (may_describe_collective(name))
            read_collective(source, indexer->profile, &indexer->scratch);
    }
    if (category == CATEGORY_DEVICE_NOTE)
        read_sync_note(source, indexer->profile);
    if (has_given_stack(source))
        read_given_stack(&indexer->stacks, source, indexer->profile);
    if (category != CATEGORY_FRAME)
        read_links(indexer, source, event);
    else if (slice_starts(name, "\"<built-in "))
        return; // Never a source, and each names a different address.
    if (source->escaped || !slice_starts(name, "\"")) {
        event->name = intern_value(indexer, name);
        return;
    }
    struct slice text = {name.data + 1, name.length - 2};
    // The plugin pads its markers with spaces.
    event->name = text_intern(indexer->profile->symbols, is_marker ? slice_trim(text) : text);
}

static void index_flow(struct indexer *indexer, const struct trace_event *source, char phase)
{
    struct slice category = event_field(source, FIELD_CATEGORY);
    if (!indexer->options.all_flows && !slice_is(category, "\"fwdbwd\"") &&
        !slice_is(category, "\"forward_backward\"") && !slice_is(category, "\"async_npu\"") &&
        !slice_is(category, "\"cpu_to_cuda\""))
        return;
    struct flow flow = {.phase = phase, .category = intern_value(indexer, category)};
    if (!parse_microseconds(event_field(source, FIELD_TIME), &flow.time_ns))
        return;
    if (!read_number(source, FIELD_ID, &flow.id))
        flow.id = ~(uint64_t)intern_value(indexer, event_field(source, FIELD_ID));
    flow.track = track_of(indexer, source, false);
    profile_add_flow(indexer->profile, flow);
}

static void index_metadata(struct indexer *indexer, const struct trace_event *source)
{
    struct profile *profile = indexer->profile;
    struct slice what = event_field(source, FIELD_NAME), args = event_field(source, FIELD_ARGS);
    struct label label = {.pid = intern_value(indexer, event_field(source, FIELD_PID)),
                          .tid = intern_value(indexer, event_field(source, FIELD_TID))};
    if (slice_is(what, "\"thread_name\""))
        label.kind = LABEL_THREAD_NAME;
    else if (slice_is(what, "\"process_name\""))
        label.kind = LABEL_PROCESS_NAME;
    else if (slice_is(what, "\"process_labels\""))
        label.kind = LABEL_PROCESS;
    else
        return;
    label.text =
        intern_value(indexer, json_member(args, label.kind == LABEL_PROCESS ? "labels" : "name"));
    profile_add_label(profile, label);
}

static struct error *index_event(void *context, const struct trace_event *event)
{
    struct indexer *indexer = context;
    char phase = event_phase(event);
    indexer->event_count += phase != 0;
    if (phase == 'X' && indexer->profile->events.count == EVENT_LIMIT)
        return error_new("%s has more slices than the limit of %d; profile fewer steps",
                         indexer->profile->name, EVENT_LIMIT);
    if (phase == 'X')
        index_slice(indexer, event);
    else if (phase == 's' || phase == 'f' || phase == 't')
        index_flow(indexer, event, phase);
    else if ((phase == 'i' || phase == 'I') && indexer->options.shapes_and_memory)
        read_memory_change(event, track_of(indexer, event, false), indexer->profile);
    else if (phase == 'M')
        index_metadata(indexer, event);
    return NULL;
}

static uint64_t number_member(struct slice object, const char *name)
{
    uint64_t number;
    return parse_unsigned(json_member(object, name), &number) ? number : 0;
}

static void read_devices(struct indexer *indexer, struct slice value)
{
    struct profile *profile = indexer->profile;
    profile->saw_gpus = slice_has(value, "{");
    struct slice item;
    for (const char *at = value.data; slice_starts(value, "[") && json_next(&at, NULL, &item);) {
        struct slice name = json_member(item, "name");
        profile_add_device(profile, (uint32_t)number_member(item, "id"),
                           (struct device){.name = name.length ? intern_value(indexer, name) : 0,
                                           .major = (uint32_t)number_member(item, "computeMajor"),
                                           .minor = (uint32_t)number_member(item, "computeMinor"),
                                           .units = (uint32_t)number_member(item, "numSms"),
                                           .memory_bytes = number_member(item, "totalGlobalMem")});
    }
}

static void index_member(void *context, struct slice key, struct slice value)
{
    struct profile *profile = ((struct indexer *)context)->profile;
    uint64_t rank, world_size, base_ns;
    if (slice_is(key, "\"baseTimeNanoseconds\"") && parse_unsigned(value, &base_ns) &&
        base_ns < INT64_MAX / 4)
        profile->base_ns = (int64_t)base_ns;
    if (slice_is(key, "\"distributedInfo\"") && parse_unsigned(json_member(value, "rank"), &rank) &&
        rank <= INT32_MAX)
        profile->rank = (int)rank;
    if (slice_is(key, "\"distributedInfo\"") &&
        parse_unsigned(json_member(value, "world_size"), &world_size) && world_size <= INT32_MAX)
        profile->world_size = (uint32_t)world_size;
    if (slice_is(key, "\"host_name\"") && slice_starts(value, "\""))
        profile->host = intern_value(context, value);
    if (slice_is(key, "\"deviceProperties\""))
        read_devices(context, value);
    if (slice_is(key, "\"" HELD_MEMBER "\""))
        read_held_tensors(value, profile);
    if (slice_is(key, "\"" ALLOCATOR_MEMBER "\""))
        read_allocator_states(value, profile);
    if (slice_is(key, "\"" TIMING_MEMBER "\""))
        timing_read(value, profile);
}

static void warn_of(struct warnings *warnings, const char *name, const char *what, uint64_t count,
                    uint64_t first_offset)
{
    if (count)
        warn(warnings, "%s: %s (%ju, the first at byte %ju)", name, what, (uintmax_t)count,
             (uintmax_t)first_offset);
}

/* PyTorch's own trace has a span of its own, even if nothing ran. */
static bool has_known_event(const struct profile *profile)
{
    ARRAY_EACH(event, profile->events)
        if (event->category != CATEGORY_OTHER ||
            slice_starts(text_get(profile->symbols, event->name), "PyTorch Profiler"))
            return true;
    return false;
}

static struct error *judge(const struct indexer *indexer, const struct trace_scan *scan,
                           struct warnings *warnings)
{
    const struct profile *profile = indexer->profile;
    const char *name = profile->name;
    bool wants_gpu_events = profile->saw_gpus || indexer->launch_count;
    if (scan->cut && (!profile->events.count || (wants_gpu_events && !profile->device_work_count)))
        return error_new("%s is cut short at byte %ju, before any %s event; copy or export it "
                         "again, and let the export finish",
                         name, (uintmax_t)scan->length, wants_gpu_events ? "GPU" : "timed");
    if (!indexer->event_count)
        return error_new("%s has no events; check that the profiler was active, and that its "
                         "schedule reached the active steps",
                         name);
    if (profile->events.count && !has_known_event(profile))
        return error_new("%s is a Chrome trace from a tool that kblame does not know: it has no "
                         "operators, kernels or launches of PyTorch's profiler",
                         name);
    for (enum repair kind = 0; kind < REPAIR_COUNT; kind++)
        warn_of(warnings, name, repair_description(kind), scan->repairs.of[kind].count,
                scan->repairs.of[kind].first_offset);
    warn_of(warnings, name, "events that never ended, taken to last until the profile's end",
            indexer->unended.count, indexer->unended.first_offset);
    warn_of(warnings, name, "events whose time is unknown, counted but left out of the time span",
            indexer->untimed.count, indexer->untimed.first_offset);
    if (scan->cut)
        warn(warnings, "%s is cut short at byte %ju, so its totals are partial", name,
             (uintmax_t)scan->length);
    else if (scan->unclosed)
        warn(warnings, "%s ends at byte %ju without its closing bracket", name,
             (uintmax_t)scan->length);
    return NULL;
}

static bool wants_portable_scan(void)
{
    return getenv("KBLAME_NO_SIMD") != NULL;
}

static struct error *rewind_text(void *input)
{
    return input_rewind(input);
}

static struct error *visit_text(void *input, const struct trace_visitor *visitor)
{
    return trace_scan(input, visitor, &(struct trace_scan){.portable = wants_portable_scan()});
}

struct error *kineto_read(struct input *input, struct kineto_options options,
                          struct profile *profile, struct warnings *warnings)
{
    struct indexer indexer = {.profile = profile, .options = options};
    struct trace_visitor visitor = {
        .context = &indexer, .member = index_member, .event = index_event};
    struct trace_scan scan = {.portable = wants_portable_scan()};
    struct error *error = trace_scan(input, &visitor, &scan);
    buffer_deinit(&indexer.scratch);
    stack_reader_deinit(&indexer.stacks);
    TRY(error);
    profile->cut = scan.cut;
    profile->text =
        (struct text_source){.context = input, .rewind = rewind_text, .visit = visit_text};
    if (indexer.uncategorized_count)
        categorize_by_process(profile);
    profile_finish(profile);
    timing_rebase(profile);
    return judge(&indexer, &scan, warnings);
}
