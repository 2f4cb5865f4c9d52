#include "predict/collect.h"

#include "account/efficiency.h"
#include "account/row_names.h"
#include "account/summarize.h"
#include "account/uncompiled.h"
#include "conventions/kernel_traits.h"
#include "conventions/roles.h"
#include "model/excerpt.h"
#include "predict/collectives.h"
#include "predict/messages.h"
#include "predict/patterns.h"

/* Turns one summary's texts, stacks and keys into the job's. */
struct translator {
    struct job_graph *graph;
    const struct summary *summary;
    struct table texts, lines, described, stacks, visited_stacks, users_frames;
    struct table fp32_kernels; // Those whose operands' types showed it.
    struct table steps;        // Those that count.
    compile_event_array limits;
    struct buffer scratch;
};

static uint32_t translate_text(struct translator *translator, text_id text)
{
    if (table_get(&translator->texts, text) == NONE)
        table_put(
            &translator->texts, text,
            pool_intern(&translator->graph->texts, text_get(translator->summary->symbols, text)));
    return table_get(&translator->texts, text);
}

static bool is_users(struct translator *translator, frame_id frame)
{
    text_id file = frame_get(translator->summary->symbols, frame).file;
    if (table_get(&translator->users_frames, file) == NONE) {
        bool is_users = summary_frame_is_users(translator->summary, frame);
        table_put(&translator->users_frames, file, is_users);
        if (is_users)
            pool_intern(&translator->graph->files, text_get(translator->summary->symbols, file));
    }
    return table_get(&translator->users_frames, file);
}

/* A summary file keeps only the source and the user's frames that led to it, so only those count.
 */
static uint32_t translate_stack(struct translator *translator, struct share share)
{
    const struct symbols *symbols = translator->summary->symbols;
    uint64_t key = pair_key(share.stack, share.source);
    if (!share.source || table_get(&translator->stacks, key) != NONE)
        return share.source ? table_get(&translator->stacks, key) : 0;
    struct buffer *lines = &translator->scratch;
    lines->length = 0;
    (void)is_users(translator, share.source);
    frame_format(symbols, share.source, lines);
    buffer_add_char(lines, '\n');
    for (stack_id id = share_callers(symbols, share); id; id = stack_get(symbols, id).callers) {
        if (!is_users(translator, stack_get(symbols, id).frame))
            continue;
        frame_format(symbols, stack_get(symbols, id).frame, lines);
        buffer_add_char(lines, '\n');
    }
    table_put(&translator->stacks, key,
              pool_intern(&translator->graph->texts, buffer_slice(lines)));
    return table_get(&translator->stacks, key);
}

/* Notes the files of a stack, which tell what frameworks the job runs. */
static void visit_stack(struct translator *translator, stack_id stack)
{
    const struct symbols *symbols = translator->summary->symbols;
    for (; stack && table_put(&translator->visited_stacks, stack, 0) == NONE;
         stack = stack_get(symbols, stack).callers)
        (void)is_users(translator, stack_get(symbols, stack).frame);
}

static uint32_t translate_origins(struct translator *translator, struct shares shares)
{
    if (!translator->graph->keeps_origins) {
        for (size_t i = 0; i < shares.count; i++)
            visit_stack(translator, shares.items[i].stack);
        return 0;
    }
    SCOPED_FREE struct job_origin *origins = reallocate(NULL, shares.count, sizeof(*origins));
    for (size_t i = 0; i < shares.count; i++)
        origins[i] = (struct job_origin){shares.count > 1 ? shares.items[i].weight : 1,
                                         translate_stack(translator, shares.items[i])};
    return pool_intern(&translator->graph->origins,
                       (struct slice){(const char *)origins, shares.count * sizeof(*origins)});
}

static uint32_t intern_line(struct translator *translator, frame_id frame)
{
    if (table_get(&translator->lines, frame) == NONE) {
        translator->scratch.length = 0;
        frame_format(translator->summary->symbols, frame, &translator->scratch);
        table_put(&translator->lines, frame,
                  pool_intern(&translator->graph->texts, buffer_slice(&translator->scratch)));
    }
    return table_get(&translator->lines, frame);
}

static uint32_t translate_parts(struct translator *translator, struct shares shares)
{
    if (shares.count < 2)
        return 0;
    SCOPED_FREE struct job_part *parts = reallocate(NULL, shares.count, sizeof(*parts));
    for (size_t i = 0; i < shares.count; i++)
        parts[i] = (struct job_part){shares.items[i].weight,
                                     intern_line(translator, shares.items[i].source)};
    return pool_intern(&translator->graph->parts,
                       (struct slice){(const char *)parts, shares.count * sizeof(*parts)});
}

static void describe_line(struct translator *translator, struct job_place *place,
                          struct share share)
{
    const struct summary *summary = translator->summary;
    struct frame frame = frame_get(summary->symbols, share.source);
    text_id source = table_get(summary->source_files, frame.file);
    place->is_whole_function = summary_is_whole_function(summary, share.source) &&
                               (place->is_whole_function || !place->file);
    place->file = translate_text(translator, frame.file);
    place->line = frame.line;
    place->function =
        place->function ? place->function : translate_text(translator, frame.function);
    place->code = place->code ? place->code : translate_text(translator, frame.text);
    if (!place->source && source != NONE)
        place->source = translate_text(translator, source);
    if (table_put(&translator->described, pair_key(share.stack, share.source), 0) != NONE)
        return;
    frame_id own = place->has_several_callers ? 0 : share_own_caller(summary->symbols, share);
    if (!own)
        return;
    uint32_t caller = intern_line(translator, own);
    place->has_several_callers = place->caller && place->caller != caller;
    place->caller = place->has_several_callers ? 0 : caller;
}

static uint32_t translate_place(struct translator *translator, struct summary_key key,
                                struct share share, enum node_kind kind)
{
    struct job_graph *graph = translator->graph;
    struct row_name row =
        row_name(translator->summary, kind == NODE_WAIT ? REPORT_SYNC : REPORT_WALL, GROUP_BY_PLACE,
                 key, share);
    uint32_t name =
        row.line ? intern_line(translator, row.line) : pool_intern(&graph->texts, row.text);
    uint32_t place = table_get(&graph->place_of_name, name);
    if (place == NONE) {
        place = (uint32_t)graph->places.count;
        table_put(&graph->place_of_name, name, place);
        ARRAY_PUSH(graph->places, (struct job_place){.name = name});
    }
    if (row.line)
        describe_line(translator, &graph->places.items[place], share);
    return place;
}

static unsigned traits_of(struct translator *translator, text_id kernel)
{
    struct job_graph *graph = translator->graph;
    uint32_t name = translate_text(translator, kernel);
    if (table_get(&graph->traits_of_name, name) == NONE)
        table_put(&graph->traits_of_name, name, kernel_traits(job_text(graph, name)));
    return table_get(&graph->traits_of_name, name) |
           (table_get(&translator->fp32_kernels, kernel) == NONE ? 0 : KERNEL_FP32);
}

static bool calls_backward(const struct job_graph *graph, const struct job_place *place)
{
    struct slice code = job_text(graph, place->code);
    if (!code.length && place->source)
        code = source_line(job_text(graph, place->source), place->line);
    slice_split(code, "#", &code, NULL);
    return !place->is_whole_function && slice_has_any(code, ".backward( autograd.grad(");
}

static uint32_t translate_label(struct translator *translator, struct step_label stored,
                                struct step_node node)
{
    const struct summary *summary = translator->summary;
    struct summary_key key = summary->keys.items[stored.key];
    struct blame blame = blame_get(summary->blames, key.blame);
    struct shares shares = summary_shares(summary, key);
    struct slice operator_name = text_get(summary->symbols, blame.operator_name);
    struct slice name = text_get(summary->symbols, key.kernel);
    bool is_call = (node.kind == NODE_HOST || node.kind == NODE_WAIT) && !slice_starts(name, "(");
    bool allocates = is_call && names_allocation(name);
    struct job_label label = {
        .place = translate_place(translator, key, shares.items[0], node.kind),
        .name = translate_text(translator, key.kernel),
        .operator_name = translate_text(translator, blame.operator_name),
        .origins = translate_origins(translator, shares),
        .parts = node.kind == NODE_WAIT ? 0 : translate_parts(translator, shares),
        .group = translate_text(translator, stored.group),
        .traits = node.kind == NODE_WORK ? traits_of(translator, key.kernel) : 0,
        .kind = node.kind,
        .flags = node.flags & ~(NODE_AFTER_STREAM | NODE_AFTER_ALL),
        .activity = (uint8_t)key.activity,
        .pattern = allocates ? PATTERN_ALLOCATOR : PATTERN_NONE,
        .is_recomputed = blame.is_recomputed,
        .is_optimizers = blame.phase == PHASE_OPTIMIZER,
        .is_uncompiled = translator->limits.count &&
                         uncompiled_around(summary->symbols, translator->limits, shares.items[0]),
    };
    if (translator->graph->keeps_origins) {
        label.is_backward = blame.phase == PHASE_BACKWARD || blame.is_recomputed;
        label.calls_backward =
            calls_backward(translator->graph, &translator->graph->places.items[label.place]);
    }
    label.is_batched =
        label.traits & KERNEL_PRODUCT &&
        (!operator_name.length || node.flags & NODE_REPLAYED || is_batched_product(operator_name));
    return POOL_INTERN_STRUCT(&translator->graph->labels, label) - 1;
}

/* Backward work has the line of its forward operator. The call of backward() that runs it is the
 * latest line that made one, unless other work has come in between. */
static void link_backward_calls(struct job_graph *graph, struct rank_graph *rank)
{
    SCOPED_TABLE(linked);
    uint32_t call = 0;
    ARRAY_EACH(node, rank->nodes) {
        struct job_label label = *job_label(graph, node->label);
        if (label.calls_backward && !(call && label.is_backward))
            call = label.origins;
        else if (!label.is_backward && node->kind == NODE_WORK &&
                 label.activity == ACTIVITY_COMPUTE && !(node->flags & NODE_FROM_HELPER))
            call = 0;
        if (!call || !label.is_backward || node->kind == NODE_STEP)
            continue;
        uint64_t key = pair_key(node->label, call);
        label.backward_call = call;
        if (table_get(&linked, key) == NONE)
            table_put(&linked, key, POOL_INTERN_STRUCT(&graph->labels, label) - 1);
        node->label = table_get(&linked, key);
    }
}

static void add_rank(struct translator *translator, const struct step_graph *stored)
{
    const struct summary *summary = translator->summary;
    struct rank_graph rank = {.stream_count = stored->stream_count,
                              .queue_depth = stored->queue_depth,
                              .rank = summary->graphs.count == 1 ? summary->rank : NO_RANK,
                              .start_ns = summary->source.start_ns,
                              .fingerprint = summary->fingerprint};
    SCOPED_FREE uint32_t *moved_to = reallocate(NULL, stored->nodes.count, sizeof(*moved_to));
    SCOPED_TABLE(labels);
    ARRAY_RESERVE(rank.nodes, stored->nodes.count);
    bool counts = false;
    for (size_t i = 0; i < stored->nodes.count; i++) {
        struct step_node node = stored->nodes.items[i];
        if (node.kind == NODE_STEP)
            counts = table_get(&translator->steps, node.after) != NONE;
        moved_to[i] = counts ? (uint32_t)rank.nodes.count : NONE;
        if (!counts)
            continue;
        if (node.kind != NODE_WORK && node.kind != NODE_HOST)
            node.flags &= ~NODE_COLLECTIVE;
        if (node.kind == NODE_STEP)
            ARRAY_PUSH(rank.step_starts, moved_to[i]);
        else if (node.after != NONE && !(node.flags & NODE_AFTER_STREAM))
            node.after = moved_to[node.after];
        struct step_label label = stored->labels.items[node.label];
        if (node.flags & NODE_COLLECTIVE)
            ARRAY_PUSH(rank.message_bytes, label.bytes);
        else if (label.route && node.kind == NODE_WORK)
            ARRAY_PUSH(rank.messages, (struct message){label.bytes, moved_to[i], label.route});
        uint64_t key = pair_key(node.label, (uint32_t)node.flags << NODE_KIND_BITS | node.kind);
        node.label = table_get(&labels, key);
        if (node.label == NONE) {
            node.label = translate_label(translator, label, node);
            table_put(&labels, key, node.label);
        }
        ARRAY_PUSH(rank.nodes, node);
    }
    if (!rank.nodes.count) {
        free(rank.nodes.items);
        return;
    }
    if (translator->graph->keeps_origins)
        link_backward_calls(translator->graph, &rank);
    if (summary->on_device)
        mark_patterns(translator->graph, &rank, summary->steps.count == 1);
    ARRAY_PUSH(translator->graph->ranks, rank);
}

void job_graph_add(struct job_graph *graph, const struct summary *summary,
                   const struct filter *filter)
{
    struct translator translator = {.graph = graph, .summary = summary};
    ARRAY_EACH(time, summary->steps) {
        if (!number_choice_has(&filter->steps, time->step))
            continue;
        table_put(&translator.steps, (uint32_t)time->step, 0);
        graph->measured_steps++;
    }
    // A rate above the peak of fp32 shows that the kernel is on tensor cores already.
    ARRAY_EACH(values, summary->values) {
        const struct summary_key *key = &summary->keys.items[values->key];
        if (key->inefficiency == INEFFICIENCY_FP32 && values->others &&
            !efficiency_of(summary, values).impossible_ns)
            table_put(&translator.fp32_kernels, key->kernel, 0);
    }
    ARRAY_EACH(event, summary->compile_events)
        if (event->kind == COMPILE_EVENT_RECOMPILE_LIMIT)
            ARRAY_PUSH(translator.limits, *event);
    ARRAY_EACH(stored, summary->graphs) {
        add_rank(&translator, stored);
        graph->tracing = MAXIMUM(graph->tracing, stored->tracing);
        graph->on_cpu |= !summary->on_device;
    }
    graph->world_size = MAXIMUM(graph->world_size, summary->source.world_size);
    table_deinit(&translator.texts);
    table_deinit(&translator.lines);
    table_deinit(&translator.described);
    table_deinit(&translator.stacks);
    table_deinit(&translator.visited_stacks);
    table_deinit(&translator.users_frames);
    table_deinit(&translator.fp32_kernels);
    table_deinit(&translator.steps);
    free(translator.limits.items);
    buffer_deinit(&translator.scratch);
}

static int compare_ranks(const void *first, const void *second)
{
    const struct rank_graph *a = first, *b = second;
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : COMPARE(a->fingerprint, b->fingerprint);
}

/* What one label has in the rank that is being added up. */
struct rank_total {
    double ns;
    const struct step_node *step; // The latest that had it.
};

static void add_totals(struct job_graph *graph, const struct rank_graph *rank,
                       struct rank_total *own)
{
    const struct step_node *first = &rank->nodes.items[rank->step_starts.items[0]], *step = first;
    const struct step_node *end = rank->nodes.items + rank->nodes.count;
    for (const struct step_node *node = first; node < end; node++) {
        if (node->kind == NODE_STEP) {
            step = node;
            graph->steps++;
            graph->step_ns += (double)node->duration_ns;
            continue;
        }
        struct label_totals *totals = &graph->totals[node->label];
        totals->ns += (double)node->duration_ns;
        totals->count++;
        totals->steps += own[node->label].step != step;
        own[node->label].step = step;
        own[node->label].ns += (double)node->duration_ns;
    }
    for (const struct step_node *node = first; node < end; node++) {
        double *most_ns = &graph->totals[node->label].most_ns;
        *most_ns = fmax(*most_ns, own[node->label].ns / (double)rank->step_starts.count);
        own[node->label].ns = 0;
    }
}

void job_graph_finish(struct job_graph *graph)
{
    ARRAY_SORT(graph->ranks, compare_ranks);
    join_collectives(graph);
    graph->totals = allocate_zeroed(job_label_count(graph), sizeof(*graph->totals));
    SCOPED_FREE struct rank_total *own = allocate_zeroed(job_label_count(graph), sizeof(*own));
    ARRAY_EACH(rank, graph->ranks) {
        add_totals(graph, rank, own);
        graph->rank_count +=
            rank->rank != NO_RANK && (rank == graph->ranks.items || rank[-1].rank != rank->rank);
    }
    graph->step_ns /= fmax(graph->steps, 1);
    graph->unmatched_messages = count_unmatched_messages(graph);
}
