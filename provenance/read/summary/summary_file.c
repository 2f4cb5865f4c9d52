#include "read/summary/summary_file.h"

#include "conventions/operators.h"
#include "model/metric_fields.h"
#include "read/records.h"

struct decoder {
    const Kblame__Summary__Profile *stored;
    struct symbols symbols;
    struct blames blames;
    struct table source_files;
    struct summary summary;
    index_array texts, frames, stacks; // By their numbers in the file.
    bool damaged;
};

static uint32_t look_up(struct decoder *decoder, const index_array *known, uint32_t index)
{
    decoder->damaged |= index >= known->count;
    return index < known->count ? known->items[index] : 0;
}

static text_id decode_text(struct decoder *decoder, uint32_t index)
{
    return look_up(decoder, &decoder->texts, index);
}

static int64_t decode_amount(struct decoder *decoder, int64_t amount)
{
    decoder->damaged |= amount < 0;
    return decoder->damaged ? 0 : amount;
}

static void decode_line(struct decoder *decoder, const Kblame__Summary__Line *line)
{
    struct frame frame = {.file = decode_text(decoder, line->file),
                          .function = decode_text(decoder, line->function),
                          .text = decode_text(decoder, line->code),
                          .line = line->number};
    ARRAY_PUSH(decoder->frames, frame_intern(&decoder->symbols, frame));
    table_put(&decoder->summary.whole_functions, ARRAY_LAST(decoder->frames),
              line->whole_function != 0);
}

static void decode_stacks(struct decoder *decoder)
{
    const Kblame__Summary__Profile *stored = decoder->stored;
    ARRAY_PUSH(decoder->stacks, 0);
    decoder->damaged |= stored->n_stack_line != stored->n_stack_callers;
    for (size_t i = 0; i < stored->n_stack_line && !decoder->damaged; i++) {
        stack_id stack = stack_push(&decoder->symbols,
                                    look_up(decoder, &decoder->stacks, stored->stack_callers[i]),
                                    look_up(decoder, &decoder->frames, stored->stack_line[i]));
        ARRAY_PUSH(decoder->stacks, stack);
    }
}

static struct share decode_share(struct decoder *decoder, const Kblame__Summary__Work *stored,
                                 size_t i)
{
    frame_id source = look_up(decoder, &decoder->frames, stored->line[i]);
    stack_id callers =
        look_up(decoder, &decoder->stacks, i < stored->n_callers ? stored->callers[i] : 0);
    return (struct share){
        .stack = source ? stack_push(&decoder->symbols, callers, source) : 0,
        .source = source,
        .module = decode_text(decoder, stored->module[i]),
        .nodes = decode_text(decoder, i < stored->n_nodes ? stored->nodes[i] : 0),
        .weight = stored->weight[i],
        .statements = decode_text(decoder, i < stored->n_statements ? stored->statements[i] : 0),
        .remarks = decode_text(decoder, i < stored->n_remarks ? stored->remarks[i] : 0)};
}

static void decode_key(struct decoder *decoder, const Kblame__Summary__Work *stored)
{
    decoder->damaged |= stored->n_module != stored->n_line || stored->n_weight != stored->n_line ||
                        stored->phase > PHASE_OPTIMIZER || stored->activity >= ACTIVITY_COUNT ||
                        stored->precision >= PRECISION_COUNT ||
                        stored->trouble >= INEFFICIENCY_COUNT ||
                        stored->device >= MOST_DEVICE_KINDS || stored->holding >= LIVE_KIND_COUNT ||
                        (uint32_t)stored->match >= MATCH_COUNT;
    if (decoder->damaged)
        return;
    SCOPED_FREE struct share *shares = allocate_zeroed(stored->n_line, sizeof(*shares));
    for (size_t i = 0; i < stored->n_line; i++)
        shares[i] = decode_share(decoder, stored, i);
    struct blame blame = {
        .shares = shares_intern(&decoder->blames, shares, stored->n_line),
        .site = NONE,
        .phase = (enum phase)stored->phase,
        .match = (enum match)stored->match,
        .reason = decode_text(decoder, stored->reason),
        .candidates = decode_text(decoder, stored->candidates),
        .operator_name = decode_text(decoder, stored->operator_name),
        // Summaries of earlier releases kept a credential in the name.
        .annotation = text_redact(&decoder->symbols, decode_text(decoder, stored->annotation)),
        .is_recomputed = stored->is_recomputed != 0,
        .owner = decode_text(decoder, stored->owner),
        .division = decode_text(decoder, stored->division)};
    ARRAY_PUSH(decoder->summary.keys,
               (struct summary_key){.kernel = decode_text(decoder, stored->kernel),
                                    .blame = blame_intern(&decoder->blames, blame),
                                    .code = decode_text(decoder, stored->code),
                                    .precision = (enum precision)stored->precision,
                                    .inefficiency = (enum inefficiency)stored->trouble,
                                    .live_kind = (enum live_bytes_kind)stored->holding,
                                    .device = (uint8_t)stored->device,
                                    .is_estimated = stored->is_estimated,
                                    .activity = (enum activity)stored->activity});
    struct summary_key *added = &ARRAY_LAST(decoder->summary.keys);
    // Summaries without wall time do not say which work is a collective.
    if (!decoder->stored->n_step_time &&
        is_collective(text_get(&decoder->symbols, added->kernel), decoder->stored->on_device))
        added->activity = ACTIVITY_COMMUNICATION;
}

static void decode_batch(struct decoder *decoder, Kblame__Summary__Batch *batch, uint32_t number,
                         bool of_launches)
{
    double probability = batch->probability;
    decoder->damaged |=
        of_launches && (batch->n_calls != batch->n_work || batch->n_time_ns != batch->n_work);
    decoder->damaged |= !(probability > 0 && probability <= 1) || batch->step < NO_STEP;
    for (size_t i = 0; i < batch->n_work && !decoder->damaged; i++) {
        decoder->damaged |=
            batch->work[i] >= decoder->stored->n_work || (of_launches && batch->calls[i] < 1);
        struct summary_values values = {.key = batch->work[i],
                                        .step = batch->step,
                                        .sample = probability < 1 ? number : NONE,
                                        .probability = probability};
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            struct metric_field field = metric_field(batch, metric);
            if (i < *field.count)
                values_add(&decoder->summary, &values, metric,
                           decode_amount(decoder, (*field.amounts)[i]));
        }
        ARRAY_PUSH(decoder->summary.values, values);
    }
}

static void decode_step_time(struct decoder *decoder, const Kblame__Summary__StepTime *stored)
{
    ARRAY_PUSH(decoder->summary.steps,
               (struct step_time){.step = MAXIMUM(stored->step, NO_STEP),
                                  .stage = stored->stage < STAGE_COUNT ? stored->stage : STAGE_NONE,
                                  .wall_ns = decode_amount(decoder, stored->wall_ns),
                                  .idle_ns = decode_amount(decoder, stored->idle_ns),
                                  .recorder_ns = decode_amount(decoder, stored->recorder_ns),
                                  .host_ns = decode_amount(decoder, stored->host_ns)});
}

static void decode_compile_event(struct decoder *decoder, const Kblame__Summary__Note *stored)
{
    struct compile_event event = {
        .kind = (enum compile_event_kind)stored->kind,
        .source = look_up(decoder, &decoder->frames, stored->line),
        .reason = text_redact(&decoder->symbols, decode_text(decoder, stored->reason)),
        .duration_ns = decode_amount(decoder, stored->duration_ns),
        .subject = look_up(decoder, &decoder->frames, stored->subject),
        .subject_last_line = stored->subject_last_line,
        .repeats = stored->repeats};
    if (stored->kind < COMPILE_EVENT_KIND_COUNT)
        ARRAY_PUSH(decoder->summary.compile_events, event);
}

static void decode_memory_band(struct decoder *decoder, const Kblame__Summary__MemoryBand *stored)
{
    struct memory_curve *curve = &decoder->summary.memory_curve;
    struct memory_band band = {.module = decode_text(decoder, stored->module),
                               .source = look_up(decoder, &decoder->frames, stored->line)};
    curve->point_count = (uint32_t)MINIMUM(stored->n_bytes, (size_t)MOST_MEMORY_POINTS);
    for (uint32_t i = 0; i < curve->point_count; i++)
        band.bytes[i] = MAXIMUM(stored->bytes[i], 0);
    ARRAY_PUSH(curve->bands, band);
}

/* Returns false if the lists do not fit the nodes' kinds. */
static bool decode_nodes(const Kblame__Summary__StepGraph *stored, struct step_graph *graph)
{
    if (stored->n_label != stored->n_kind || stored->n_duration_ns != stored->n_kind ||
        stored->n_after != stored->n_stream ||
        stored->n_stream_delay_ns != stored->n_launch_delay_ns)
        return false;
    ARRAY_RESERVE(graph->nodes, stored->n_kind);
    for (size_t i = 0, edge = 0, work = 0; i < stored->n_kind; i++) {
        struct step_node node = {.kind = stored->kind[i] % (1U << NODE_KIND_BITS),
                                 .flags = (uint8_t)(stored->kind[i] >> NODE_KIND_BITS),
                                 .label = stored->label[i],
                                 .duration_ns = stored->duration_ns[i],
                                 .after = NONE};
        if (node.kind != NODE_HOST && node.kind != NODE_LAUNCH) {
            if (edge == stored->n_stream)
                return false;
            node.stream = (uint16_t)stored->stream[edge];
            node.after = stored->after[edge++] - 1;
        }
        if (node.kind == NODE_WORK) {
            if (work == stored->n_launch_delay_ns)
                return false;
            node.launch_delay_ns = stored->launch_delay_ns[work];
            node.stream_delay_ns = stored->stream_delay_ns[work++];
        }
        ARRAY_PUSH(graph->nodes, node);
    }
    return true;
}

static void decode_graph(struct decoder *decoder, const Kblame__Summary__StepGraph *stored)
{
    struct step_graph graph = {.stream_count = stored->stream_count,
                               .queue_depth = stored->queue_depth,
                               .tracing = (enum host_tracing)stored->tracing};
    decoder->damaged |= stored->n_group != stored->n_work || stored->n_bytes != stored->n_work ||
                        (stored->n_route && stored->n_route != stored->n_work);
    for (size_t i = 0; i < stored->n_work && !decoder->damaged; i++)
        ARRAY_PUSH(graph.labels,
                   (struct step_label){.bytes = stored->bytes[i],
                                       .group = decode_text(decoder, stored->group[i]),
                                       .key = stored->work[i],
                                       .route = stored->n_route ? stored->route[i] : 0});
    decoder->damaged |= !decode_nodes(stored, &graph) ||
                        !step_graph_is_consistent(&graph, decoder->summary.keys.count);
    ARRAY_PUSH(decoder->summary.graphs, graph);
}

static void decode_memory_facts(struct decoder *decoder, const Kblame__Summary__MemoryFacts *stored)
{
    decoder->summary.memory = (struct memory_facts){
        .reserved_bytes = decode_amount(decoder, stored->reserved_bytes),
        .pool_bytes = decode_amount(decoder, stored->pool_bytes),
        .fragment_bytes = decode_amount(decoder, stored->fragment_bytes),
        .temporary_bytes = decode_amount(decoder, stored->temporary_bytes),
        .large_temporaries_bytes = decode_amount(decoder, stored->large_temporaries_bytes),
        .temporary_source = look_up(decoder, &decoder->frames, stored->temporary_line)};
}

/* Earlier releases stored only a name. */
static void decode_devices(struct decoder *decoder)
{
    struct device_kinds *kinds = &decoder->summary.devices;
    *kinds =
        (struct device_kinds){{{.name = decode_text(decoder, decoder->stored->device_name)}}, 1};
    for (uint32_t i = 0; i < MINIMUM(decoder->stored->n_device, (size_t)MOST_DEVICE_KINDS); i++) {
        const Kblame__Summary__Device *stored = decoder->stored->device[i];
        kinds->items[i] = (struct device){.name = decode_text(decoder, stored->name),
                                          .major = stored->major,
                                          .minor = stored->minor,
                                          .units = stored->units,
                                          .memory_bytes = stored->memory_bytes};
        kinds->count = i + 1;
    }
}

static void decode_profile(struct decoder *decoder)
{
    const Kblame__Summary__Profile *stored = decoder->stored;
    decoder->summary = (struct summary){.symbols = &decoder->symbols,
                                        .blames = &decoder->blames,
                                        .source_files = &decoder->source_files,
                                        .rank = MAXIMUM(stored->rank, NO_RANK),
                                        .on_device = stored->on_device,
                                        .cut = stored->cut,
                                        .fingerprint = stored->fingerprint};
    for (size_t i = 0; i < stored->n_text; i++) {
        struct slice text = {(const char *)stored->text[i].data, stored->text[i].len};
        ARRAY_PUSH(decoder->texts, text_intern(&decoder->symbols, text));
    }
    decoder->summary.name = text_get(&decoder->symbols, decode_text(decoder, stored->name));
    decoder->summary.flight = stored->flight;
    decoder->damaged |= stored->flight && !flight_is_consistent(stored->flight);
    decoder->summary.is_partial = stored->is_partial;
    decoder->summary.lost_work = stored->lost_work;
    decoder->summary.is_stale = stored->is_stale;
    decoder->summary.numbers_steps = stored->numbers_steps;
    decoder->summary.source = (struct summary_source){
        .host = text_get(&decoder->symbols, decode_text(decoder, stored->host)),
        .pid = text_get(&decoder->symbols, decode_text(decoder, stored->pid)),
        .job = text_get(&decoder->symbols, decode_text(decoder, stored->job)),
        .world_size = stored->world_size,
        .start_ns = stored->start_ns,
        .end_ns = stored->end_ns};
    ARRAY_PUSH(decoder->frames, 0);
    for (size_t i = 0; i < stored->n_line; i++)
        decode_line(decoder, stored->line[i]);
    decode_stacks(decoder);
    for (size_t i = 0; i < stored->n_work; i++)
        decode_key(decoder, stored->work[i]);
    for (size_t i = 0; i < stored->n_batch; i++)
        decode_batch(decoder, stored->batch[i], (uint32_t)i, true);
    for (size_t i = 0; i < stored->n_host_batch; i++)
        decode_batch(decoder, stored->host_batch[i], (uint32_t)(stored->n_batch + i), false);
    for (size_t i = 0; i < stored->n_step_time; i++)
        decode_step_time(decoder, stored->step_time[i]);
    for (size_t i = 0; i < stored->n_step_graph; i++)
        decode_graph(decoder, stored->step_graph[i]);
    decoder->summary.unrecorded_step_ns = decode_amount(decoder, stored->unrecorded_step_ns);
    decoder->summary.is_jax = stored->is_jax;
    decoder->summary.is_snapshot = stored->is_snapshot;
    decode_devices(decoder);
    if (stored->memory_facts)
        decode_memory_facts(decoder, stored->memory_facts);
    decoder->summary.device_count = stored->device_count;
    decoder->summary.memory_curve.duration_ns = MAXIMUM(stored->memory_duration_ns, 0);
    for (size_t i = 0; i < stored->n_memory_band; i++)
        decode_memory_band(decoder, stored->memory_band[i]);
    for (size_t i = 0; i < stored->n_note; i++)
        decode_compile_event(decoder, stored->note[i]);
    for (size_t i = 0; i < stored->n_busy_time; i++)
        ARRAY_PUSH(decoder->summary.busy,
                   (struct busy_time){MAXIMUM(stored->busy_time[i]->step, NO_STEP),
                                      decode_amount(decoder, stored->busy_time[i]->time_ns)});
    for (size_t i = 0; i < stored->n_source_file; i++)
        table_put(&decoder->source_files, decode_text(decoder, stored->source_file[i]->path),
                  decode_text(decoder, stored->source_file[i]->text));
    summary_sort(&decoder->summary);
    // A summary of some steps from an earlier kblame has the curve, but not the peak.
    bool has_peak = false;
    ARRAY_EACH(values, decoder->summary.values)
        has_peak |= values_have(&decoder->summary, values, REPORT_MEMORY);
    if (!has_peak)
        decoder->summary.memory_curve.bands.count = 0;
}

static void decoder_deinit(struct decoder *decoder)
{
    if (decoder->stored)
        kblame__summary__profile__free_unpacked((Kblame__Summary__Profile *)decoder->stored, NULL);
    summary_deinit(&decoder->summary);
    table_deinit(&decoder->source_files);
    blames_deinit(&decoder->blames);
    symbols_deinit(&decoder->symbols);
    free(decoder->texts.items);
    free(decoder->frames.items);
    free(decoder->stacks.items);
}

static struct error *unreadable(const char *path, struct record record)
{
    return error_new("%s: byte %ju: the summary is %s; make it again with `kblame summarize`", path,
                     (uintmax_t)record.offset,
                     record.state == RECORD_CUT ? "cut short" : "damaged");
}

struct error *summary_file_read(const char *path, void (*visit)(void *context, struct summary *),
                                void *context)
{
    SCOPED(drop_input) struct input *input = NULL;
    TRY(input_open(path, NULL, &input));
    for (struct window window = {0};;) {
        struct record record;
        TRY(record_next(input, &window, &record));
        if (record.state == RECORD_END && record.offset)
            return NULL;
        SCOPED(decoder_deinit) struct decoder decoder = {0};
        if (record.state == RECORD_WHOLE)
            decoder.stored = kblame__summary__profile__unpack(NULL, record.bytes.length,
                                                              (const uint8_t *)record.bytes.data);
        if (!decoder.stored || strcmp(decoder.stored->magic, SUMMARY_MAGIC) != 0)
            return unreadable(path, record);
        if (decoder.stored->version > SUMMARY_VERSION)
            return error_new("%s is a version %u summary, and this kblame reads up to version %d; "
                             "upgrade kblame",
                             path, decoder.stored->version, SUMMARY_VERSION);
        decode_profile(&decoder);
        if (decoder.damaged)
            return unreadable(path, record);
        if (!decoder.summary.name.length) {
            decoder.summary.name = slice_of(path);
            slice_split_last(decoder.summary.name, "/", NULL, &decoder.summary.name);
        }
        visit(context, &decoder.summary);
    }
}

void summary_decode(struct slice encoded, void (*visit)(void *context, struct summary *),
                    void *context)
{
    Kblame__Summary__Summary *file =
        kblame__summary__summary__unpack(NULL, encoded.length, (const uint8_t *)encoded.data);
    for (size_t i = 0; file && i < file->n_profile; i++) {
        SCOPED(decoder_deinit) struct decoder decoder = {.stored = file->profile[i]};
        decode_profile(&decoder);
        visit(context, &decoder.summary);
        decoder.stored = NULL;
    }
    kblame__summary__summary__free_unpacked(file, NULL);
}
