#include "write/totals/summary_file.h"

#include "account/summarize.h"
#include "model/credentials.h"
#include "model/excerpt.h"
#include "model/metric_fields.h"

struct encoder {
    const struct summary *summary;
    struct pool texts; // Only those in use.
    struct table lines, stacks, codes;
    struct excerpt_lines used_lines;
    bool whole_files;
    index_array stack_lines, stack_callers;
    ARRAY(void *) allocations;
    Kblame__Summary__Profile profile;
};

static void *allocate(struct encoder *encoder, size_t count, size_t size)
{
    ARRAY_PUSH(encoder->allocations, allocate_zeroed(count, size));
    return ARRAY_LAST(encoder->allocations);
}

/* A new message at the end of one of the profile's lists, which has room for it. */
#define APPEND(encoder, list, type)                                                                \
    append((encoder), (void **)(encoder)->profile.list, &(encoder)->profile.n_##list,              \
           &kblame__summary__##type##__descriptor)

static void *append(struct encoder *encoder, void **list, size_t *count,
                    const ProtobufCMessageDescriptor *type)
{
    void *message = allocate(encoder, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    list[(*count)++] = message;
    return message;
}

static uint32_t encode_text(struct encoder *encoder, text_id text)
{
    return pool_intern(&encoder->texts, text_get(encoder->summary->symbols, text));
}

/* Many keys share one kernel's code. */
static uint32_t encode_code(struct encoder *encoder, text_id code)
{
    SCOPED_BUFFER(scratch);
    if (table_get(&encoder->codes, code) == NONE)
        table_put(
            &encoder->codes, code,
            pool_intern(&encoder->texts,
                        redact_credentials(text_get(encoder->summary->symbols, code), &scratch)));
    return table_get(&encoder->codes, code);
}

static uint32_t encode_line(struct encoder *encoder, frame_id id)
{
    uint32_t known = id ? table_get(&encoder->lines, id) : 0;
    if (known != NONE)
        return known;
    struct frame frame = frame_get(encoder->summary->symbols, id);
    Kblame__Summary__Line *line = APPEND(encoder, line, line);
    line->file = encode_text(encoder, frame.file);
    line->number = frame.line;
    line->function = encode_text(encoder, frame.function);
    line->code = encode_text(encoder, frame.text);
    line->whole_function = summary_is_whole_function(encoder->summary, id);
    excerpt_lines_add(&encoder->used_lines, frame);
    table_put(&encoder->lines, id, (uint32_t)encoder->profile.n_line);
    return (uint32_t)encoder->profile.n_line;
}

/* The user's frames only. Stacks are too deep to recurse over. */
static uint32_t encode_stack(struct encoder *encoder, stack_id stack)
{
    const struct symbols *symbols = encoder->summary->symbols;
    index_array unknown = {0};
    for (; stack && table_get(&encoder->stacks, stack) == NONE;
         stack = stack_get(symbols, stack).callers)
        ARRAY_PUSH(unknown, stack);
    uint32_t stored = stack ? table_get(&encoder->stacks, stack) : 0;
    while (unknown.count) {
        stack = unknown.items[--unknown.count];
        frame_id frame = stack_get(symbols, stack).frame;
        if (summary_frame_is_users(encoder->summary, frame)) {
            ARRAY_PUSH(encoder->stack_lines, encode_line(encoder, frame));
            ARRAY_PUSH(encoder->stack_callers, stored);
            stored = (uint32_t)encoder->stack_lines.count;
        }
        table_put(&encoder->stacks, stack, stored);
    }
    free(unknown.items);
    return stored;
}

static void encode_inside(struct encoder *encoder, struct shares shares,
                          Kblame__Summary__Work *stored)
{
    stored->statements = allocate(encoder, shares.count, sizeof(uint32_t));
    stored->remarks = allocate(encoder, shares.count, sizeof(uint32_t));
    for (size_t i = 0; i < shares.count; i++) {
        stored->statements[i] = encode_text(encoder, shares.items[i].statements);
        stored->remarks[i] = encode_text(encoder, shares.items[i].remarks);
        stored->n_statements = stored->statements[i] ? shares.count : stored->n_statements;
        stored->n_remarks = stored->remarks[i] ? shares.count : stored->n_remarks;
    }
}

static void encode_key(struct encoder *encoder, struct summary_key key)
{
    struct blame blame = blame_get(encoder->summary->blames, key.blame);
    struct shares shares = shares_get(encoder->summary->blames, blame.shares);
    Kblame__Summary__Work *stored = APPEND(encoder, work, work);
    stored->kernel = encode_text(encoder, key.kernel);
    stored->phase = blame.phase;
    stored->match = (Kblame__Summary__Match)blame.match;
    stored->reason = encode_text(encoder, blame.reason);
    stored->code = encode_code(encoder, key.code);
    stored->candidates = encode_text(encoder, blame.candidates);
    stored->operator_name = encode_text(encoder, blame.operator_name);
    stored->annotation = encode_text(encoder, blame.annotation);
    stored->owner = encode_text(encoder, blame.owner);
    stored->division = encode_text(encoder, blame.division);
    encode_inside(encoder, shares, stored);
    stored->activity = key.activity;
    stored->precision = key.precision;
    stored->trouble = key.inefficiency;
    stored->holding = key.live_kind;
    stored->device = key.device;
    stored->is_estimated = key.is_estimated;
    stored->is_recomputed = blame.is_recomputed != 0;
    stored->n_line = stored->n_module = stored->n_weight = shares.count;
    stored->n_callers = stored->n_nodes = shares.count;
    stored->callers = allocate(encoder, shares.count, sizeof(uint32_t));
    stored->nodes = allocate(encoder, shares.count, sizeof(uint32_t));
    stored->line = allocate(encoder, shares.count, sizeof(uint32_t));
    stored->module = allocate(encoder, shares.count, sizeof(uint32_t));
    stored->weight = allocate(encoder, shares.count, sizeof(uint32_t));
    for (size_t i = 0; i < shares.count; i++) {
        stored->line[i] = encode_line(encoder, shares.items[i].source);
        stored->module[i] = encode_text(encoder, shares.items[i].module);
        stored->weight[i] = shares.items[i].weight;
        stored->callers[i] =
            encode_stack(encoder, share_callers(encoder->summary->symbols, shares.items[i]));
        stored->nodes[i] = encode_text(encoder, shares.items[i].nodes);
    }
}

/* Most batches have nothing of most metrics. */
static void drop_empty_metrics(Kblame__Summary__Batch *batch, bool of_launches)
{
    for (enum metric metric = of_launches ? METRIC_TIME + 1 : 0; metric < METRIC_COUNT; metric++) {
        struct metric_field field = metric_field(batch, metric);
        size_t zeros = 0;
        while (zeros < batch->n_work && !(*field.amounts)[zeros])
            zeros++;
        *field.count = zeros == batch->n_work ? 0 : batch->n_work;
    }
}

static void encode_values(struct encoder *encoder, bool of_launches)
{
    size_t count = encoder->summary->values.count, i = 0;
    uint32_t *keys = allocate(encoder, count, sizeof(*keys));
    int64_t *amounts = allocate(encoder, count * METRIC_COUNT, sizeof(*amounts));
    Kblame__Summary__Batch *batch = NULL;
    uint32_t sample = NONE;
    ARRAY_EACH(values, encoder->summary->values) {
        if (!values->amounts[METRIC_CALLS] == of_launches)
            continue;
        if (!batch || values->step != batch->step || values->sample != sample) {
            if (batch)
                drop_empty_metrics(batch, of_launches);
            batch =
                of_launches ? APPEND(encoder, batch, batch) : APPEND(encoder, host_batch, batch);
            batch->step = values->step;
            batch->probability = values->probability;
            batch->work = &keys[i];
            sample = values->sample;
            for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
                *metric_field(batch, metric).amounts = &amounts[metric * count + i];
        }
        batch->n_work++;
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            amounts[metric * count + i] = values_get(encoder->summary, values, metric);
            *metric_field(batch, metric).count = batch->n_work;
        }
        keys[i++] = values->key;
    }
    if (batch)
        drop_empty_metrics(batch, of_launches);
}

static void encode_steps_and_compile_events(struct encoder *encoder)
{
    encoder->profile.unrecorded_step_ns = encoder->summary->unrecorded_step_ns;
    ARRAY_EACH(time, encoder->summary->steps) {
        Kblame__Summary__StepTime *stored = APPEND(encoder, step_time, step_time);
        stored->step = time->step;
        stored->stage = time->stage;
        stored->wall_ns = time->wall_ns;
        stored->idle_ns = time->idle_ns;
        stored->recorder_ns = time->recorder_ns;
        stored->host_ns = time->host_ns;
    }
    ARRAY_EACH(event, encoder->summary->compile_events) {
        Kblame__Summary__Note *stored = APPEND(encoder, note, note);
        stored->kind = event->kind;
        stored->line = encode_line(encoder, event->source);
        stored->reason = encode_text(encoder, event->reason);
        stored->duration_ns = event->duration_ns;
        stored->subject = encode_line(encoder, event->subject);
        stored->subject_last_line = event->subject_last_line;
        stored->repeats = event->repeats;
    }
}

static void encode_nodes(struct encoder *encoder, const struct step_graph *graph,
                         Kblame__Summary__StepGraph *stored)
{
    size_t count = graph->nodes.count;
    stored->kind = allocate(encoder, count, sizeof(uint32_t));
    stored->label = allocate(encoder, count, sizeof(uint32_t));
    stored->duration_ns = allocate(encoder, count, sizeof(int64_t));
    stored->stream = allocate(encoder, count, sizeof(uint32_t));
    stored->after = allocate(encoder, count, sizeof(uint32_t));
    stored->launch_delay_ns = allocate(encoder, count, sizeof(int32_t));
    stored->stream_delay_ns = allocate(encoder, count, sizeof(int32_t));
    ARRAY_EACH(node, graph->nodes) {
        stored->kind[stored->n_kind++] = node->kind | (uint32_t)node->flags << NODE_KIND_BITS;
        stored->label[stored->n_label++] = node->label;
        stored->duration_ns[stored->n_duration_ns++] = node->duration_ns;
        if (node->kind == NODE_HOST || node->kind == NODE_LAUNCH)
            continue;
        stored->stream[stored->n_stream++] = node->stream;
        stored->after[stored->n_after++] = node->after + 1;
        if (node->kind != NODE_WORK)
            continue;
        stored->launch_delay_ns[stored->n_launch_delay_ns++] = node->launch_delay_ns;
        stored->stream_delay_ns[stored->n_stream_delay_ns++] = node->stream_delay_ns;
    }
}

static void encode_graphs(struct encoder *encoder)
{
    encoder->profile.step_graph = allocate(encoder, encoder->summary->graphs.count, sizeof(void *));
    ARRAY_EACH(graph, encoder->summary->graphs) {
        Kblame__Summary__StepGraph *stored = APPEND(encoder, step_graph, step_graph);
        stored->stream_count = graph->stream_count;
        stored->queue_depth = graph->queue_depth;
        stored->tracing = graph->tracing;
        stored->work = allocate(encoder, graph->labels.count, sizeof(uint32_t));
        stored->group = allocate(encoder, graph->labels.count, sizeof(uint32_t));
        stored->bytes = allocate(encoder, graph->labels.count, sizeof(int64_t));
        stored->route = allocate(encoder, graph->labels.count, sizeof(uint32_t));
        ARRAY_EACH(label, graph->labels) {
            stored->route[stored->n_work] = label->route;
            stored->n_route = label->route ? graph->labels.count : stored->n_route;
            stored->work[stored->n_work++] = label->key;
            stored->group[stored->n_group++] = encode_text(encoder, label->group);
            stored->bytes[stored->n_bytes++] = label->bytes;
        }
        encode_nodes(encoder, graph, stored);
    }
}

static void encode_memory_curve(struct encoder *encoder)
{
    const struct memory_curve *curve = &encoder->summary->memory_curve;
    encoder->profile.memory_duration_ns = curve->duration_ns;
    encoder->profile.memory_band = allocate(encoder, curve->bands.count, sizeof(void *));
    ARRAY_EACH(band, curve->bands) {
        Kblame__Summary__MemoryBand *stored = APPEND(encoder, memory_band, memory_band);
        stored->module = encode_text(encoder, band->module);
        stored->line = encode_line(encoder, band->source);
        stored->n_bytes = curve->point_count;
        stored->bytes = band->bytes;
    }
}

static void encode_devices(struct encoder *encoder)
{
    const struct device_kinds *kinds = &encoder->summary->devices;
    encoder->profile.device = allocate(encoder, kinds->count, sizeof(void *));
    for (uint32_t i = 0; i < kinds->count; i++) {
        Kblame__Summary__Device *stored = APPEND(encoder, device, device);
        stored->name = encode_text(encoder, kinds->items[i].name);
        stored->major = kinds->items[i].major;
        stored->minor = kinds->items[i].minor;
        stored->units = kinds->items[i].units;
        stored->memory_bytes = kinds->items[i].memory_bytes;
    }
}

static void encode_memory_facts(struct encoder *encoder)
{
    const struct memory_facts *facts = &encoder->summary->memory;
    if (!encoder->summary->memory_curve.bands.count)
        return;
    Kblame__Summary__MemoryFacts *stored = allocate(encoder, 1, sizeof(*stored));
    kblame__summary__memory_facts__init(stored);
    stored->reserved_bytes = facts->reserved_bytes;
    stored->pool_bytes = facts->pool_bytes;
    stored->fragment_bytes = facts->fragment_bytes;
    stored->temporary_bytes = facts->temporary_bytes;
    stored->large_temporaries_bytes = facts->large_temporaries_bytes;
    stored->temporary_line = encode_line(encoder, facts->temporary_source);
    encoder->profile.memory_facts = stored;
}

/* Call when every line has been encoded. */
static void encode_source_files(struct encoder *encoder)
{
    const struct summary *summary = encoder->summary;
    SCOPED_BUFFER(excerpt);
    SCOPED_BUFFER(redacted);
    frame_array lines = summary_flight_lines(summary);
    ARRAY_EACH(line, lines)
        excerpt_lines_add(&encoder->used_lines, *line);
    free(lines.items);
    ARRAY_EACH(used, encoder->used_lines.files) {
        text_id source = table_get(summary->source_files, used->path);
        if (source == NONE)
            continue;
        // Cutting first could part a credential from the header or name that gives it away.
        struct slice text = redact_credentials(text_get(summary->symbols, source), &redacted);
        if (!encoder->whole_files)
            text = excerpt_of(text_get(summary->symbols, used->path), text, &used->lines, &excerpt);
        Kblame__Summary__SourceFile *file = APPEND(encoder, source_file, source_file);
        file->path = encode_text(encoder, used->path);
        file->text = pool_intern(&encoder->texts, text);
    }
}

static void encode_profile(struct encoder *encoder)
{
    const struct summary *summary = encoder->summary;
    Kblame__Summary__Profile *profile = &encoder->profile;
    profile->magic = (char *)SUMMARY_MAGIC;
    profile->version = SUMMARY_VERSION;
    profile->rank = summary->rank;
    profile->on_device = summary->on_device;
    profile->cut = summary->cut;
    profile->device_name = encode_text(encoder, summary->devices.items[0].name);
    profile->is_jax = summary->is_jax;
    profile->is_snapshot = summary->is_snapshot;
    profile->device_count = summary->device_count;
    profile->fingerprint = summary->fingerprint;
    profile->name = pool_intern(&encoder->texts, summary->name);
    profile->host = pool_intern(&encoder->texts, summary->source.host);
    profile->pid = pool_intern(&encoder->texts, summary->source.pid);
    profile->job = pool_intern(&encoder->texts, summary->source.job);
    profile->world_size = summary->source.world_size;
    profile->start_ns = summary->source.start_ns;
    profile->end_ns = summary->source.end_ns;
    profile->is_partial = summary->is_partial;
    profile->lost_work = summary->lost_work;
    profile->is_stale = summary->is_stale;
    profile->numbers_steps = summary->numbers_steps;
    profile->flight = summary->is_partial ? NULL : (flight_record *)summary->flight;
    profile->line = allocate(encoder, pool_size(&summary->symbols->frames), sizeof(void *));
    profile->source_file = allocate(encoder, summary->source_files->count, sizeof(void *));
    profile->work = allocate(encoder, summary->keys.count, sizeof(void *));
    profile->batch = allocate(encoder, summary->values.count, sizeof(void *));
    profile->host_batch = allocate(encoder, summary->values.count, sizeof(void *));
    profile->step_time = allocate(encoder, summary->steps.count, sizeof(void *));
    profile->note = allocate(encoder, summary->compile_events.count, sizeof(void *));
    profile->busy_time = allocate(encoder, summary->busy.count, sizeof(void *));
    ARRAY_EACH(key, summary->keys)
        encode_key(encoder, *key);
    profile->n_stack_line = profile->n_stack_callers = encoder->stack_lines.count;
    profile->stack_line = encoder->stack_lines.items;
    profile->stack_callers = encoder->stack_callers.items;
    encode_values(encoder, true);
    encode_values(encoder, false);
    encode_steps_and_compile_events(encoder);
    encode_graphs(encoder);
    encode_memory_curve(encoder);
    encode_memory_facts(encoder);
    encode_devices(encoder);
    encode_source_files(encoder);
    ARRAY_EACH(busy, summary->busy) {
        Kblame__Summary__BusyTime *stored = APPEND(encoder, busy_time, busy_time);
        stored->step = busy->step;
        stored->time_ns = busy->time_ns;
    }
    profile->n_text = pool_size(&encoder->texts);
    profile->text = allocate(encoder, profile->n_text, sizeof(*profile->text));
    for (uint32_t i = 0; i < profile->n_text; i++) {
        struct slice text = pool_get(&encoder->texts, i);
        profile->text[i] = (ProtobufCBinaryData){text.length, (uint8_t *)text.data};
    }
}

static void encode(const struct summary *summary, bool whole_files, struct buffer *out)
{
    struct encoder encoder = {
        .summary = summary, .whole_files = whole_files, .profile = KBLAME__SUMMARY__PROFILE__INIT};
    encode_profile(&encoder);
    Kblame__Summary__Summary file = KBLAME__SUMMARY__SUMMARY__INIT;
    file.n_profile = 1;
    file.profile = &(Kblame__Summary__Profile *){&encoder.profile};
    char *room = buffer_reserve(out, kblame__summary__summary__get_packed_size(&file));
    out->length += kblame__summary__summary__pack(&file, (uint8_t *)room);
    ARRAY_EACH(allocation, encoder.allocations)
        free(*allocation);
    free(encoder.allocations.items);
    pool_deinit(&encoder.texts);
    table_deinit(&encoder.lines);
    excerpt_lines_deinit(&encoder.used_lines);
    table_deinit(&encoder.stacks);
    table_deinit(&encoder.codes);
    free(encoder.stack_lines.items);
    free(encoder.stack_callers.items);
}

void summary_encode(const struct summary *summary, struct buffer *out)
{
    encode(summary, false, out);
}

void summary_encode_whole(const struct summary *summary, struct buffer *out)
{
    encode(summary, true, out);
}
