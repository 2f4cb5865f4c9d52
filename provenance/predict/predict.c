#include "predict/predict.h"

#include "predict/backlog.h"

enum {
    /* The last steps run first to fill the queues, so that the measured round starts as it ends. */
    WARM_UP_STEPS = 2,
};

#define BUSY_SHARE 0.85

/* The ranks that have reached a collective in the current round. */
struct meeting {
    double latest_ns;
    uint32_t arrived, rounds_done;
    struct runner *waiting;
};

static double ready_time(const struct runner *runner, const struct step_node *node)
{
    if (node->flags & NODE_AFTER_ALL)
        return runner->all_end_ns;
    if (node->after == NONE)
        return 0;
    return node->flags & NODE_AFTER_STREAM ? runner->streams[node->after].end_ns
                                           : runner->work_ends_ns[node->after];
}

/* The transfer begins when the last rank has joined. */
static void release(struct simulation *simulation, uint32_t index)
{
    struct meeting *meeting = &simulation->meetings[index];
    const struct collective *collective = &simulation->graph->collectives.items[index];
    uint32_t rounds_done = meeting->rounds_done;
    for (struct runner *runner = meeting->waiting; runner; runner = runner->next_waiting) {
        rounds_done = MAXIMUM(rounds_done, runner->round + 1);
        const struct step_node *node = &runner->graph->nodes.items[runner->next];
        double factor = simulation->factors[node->label], start_ns = meeting->latest_ns;
        double end_ns = start_ns + factor * (double)collective->transfer_ns;
        if (node->kind == NODE_HOST)
            runner->now_ns = end_ns;
        else
            end_work(runner, issue_next(runner, factor), start_ns, end_ns);
        runner->next++;
        runner->is_at_collective = false;
        wake(simulation, runner);
    }
    *meeting = (struct meeting){.rounds_done = rounds_done};
}

static void join(struct simulation *simulation, struct runner *runner, uint32_t index,
                 double start_ns)
{
    struct meeting *meeting = &simulation->meetings[index];
    const struct collective *collective = &simulation->graph->collectives.items[index];
    runner->is_at_collective = true;
    runner->next_waiting = meeting->waiting;
    meeting->waiting = runner;
    meeting->latest_ns = MAXIMUM(meeting->latest_ns, start_ns);
    bool is_free = simulation->frees_stages && collective->peers == NONE;
    if (++meeting->arrived >= collective->member_count || runner->round < meeting->rounds_done ||
        is_free)
        release(simulation, index);
}

static void run_node(const struct simulation *simulation, struct runner *runner,
                     const struct step_node *node, double factor)
{
    double duration_ns = factor * (double)node->duration_ns;
    struct stream_state *stream = &runner->streams[node->stream];
    switch (node->kind) {
    case NODE_STEP:
        runner->step++;
        break;
    case NODE_HOST:
        runner->now_ns += duration_ns;
        break;
    case NODE_LAUNCH:
        if (factor > 0 && !simulation->uses_graphs) {
            if (++runner->queue_slot == runner->graph->queue_depth)
                runner->queue_slot = 0;
            runner->now_ns = MAXIMUM(runner->now_ns, runner->queue_ns[runner->queue_slot]);
        }
        runner->issued_ns = runner->now_ns;
        runner->now_ns += duration_ns;
        break;
    case NODE_WAIT:
        if (factor > 0)
            runner->now_ns = MAXIMUM(runner->now_ns, ready_time(runner, node)) + duration_ns;
        break;
    case NODE_STREAM_WAIT:
        stream->ready_ns = MAXIMUM(stream->ready_ns, ready_time(runner, node));
        break;
    default:
        run_work(simulation, runner, issue_next(runner, factor));
    }
}

/* Returns false after the measured round. */
static bool begin_round(struct runner *runner)
{
    if (runner->round)
        return false;
    runner->round++;
    runner->step = 0;
    runner->next = runner->graph->step_starts.items[0];
    runner->round_start_ns = runner->now_ns;
    for (uint32_t i = 0; i < runner->graph->stream_count; i++)
        runner->streams[i].round_end_ns = runner->streams[i].end_ns;
    return true;
}

/* Runs until the rank has ended, or has to wait for another. */
static void run(struct simulation *simulation, struct runner *runner)
{
    const struct step_node *nodes = runner->graph->nodes.items;
    if (runner->backlog)
        backlog_run(simulation, runner);
    if (runner->is_at_collective)
        return;
    do {
        for (size_t count = runner->graph->nodes.count; runner->next < count; runner->next++) {
            const struct step_node *node = &nodes[runner->next];
            double factor = simulation->factors[node->label];
            if (node->kind == NODE_HOST && !runner->levels && !(node->flags & NODE_COLLECTIVE)) {
                runner->now_ns += factor * (double)node->duration_ns;
                continue;
            }
            if (runner->backlog && backlog_blocks(simulation, runner))
                return;
            if (runner->levels && simulation->is_levelled[node->label]) {
                struct levelling level = runner->levels[runner->step - 1];
                double kept = node->kind == NODE_WORK ? level.work : level.host;
                if (runner->round)
                    simulation->levelled_ns[node->label] += (1 - kept) * (double)node->duration_ns;
                factor *= kept;
            }
            if (runner->backlog && backlog_take(simulation, runner, factor))
                continue;
            if (node->flags & NODE_COLLECTIVE && factor > 0) {
                join(simulation, runner, node->after,
                     node->kind == NODE_WORK
                         ? start_of_work(simulation, runner, issue_next(runner, factor))
                         : runner->now_ns);
                return;
            }
            run_node(simulation, runner, node, factor);
        }
    } while ((!runner->backlog || backlog_is_empty(runner)) && begin_round(runner));
}

/* Ranks can wait for one another in a circle if their groups' collectives were launched in
 * different orders, or if a fix took one out on some ranks. Those that have arrived then go on. */
static void run_all(struct simulation *simulation)
{
    size_t count = simulation->graph->ranks.count;
    for (size_t i = count; i--;)
        ARRAY_PUSH(simulation->ready, (uint32_t)i);
    for (size_t stuck = 0; stuck < count;) {
        while (simulation->ready.count)
            run(simulation,
                &simulation->runners[simulation->ready.items[--simulation->ready.count]]);
        const struct runner *runner = &simulation->runners[stuck];
        if (runner->backlog && (runner->is_at_collective || !backlog_is_empty(runner)) &&
            release_messages(simulation))
            continue;
        if (runner->is_at_collective)
            release(simulation, runner->graph->nodes.items[runner->next].after);
        else
            stuck++;
    }
}

static void runner_init(struct runner *runner, const struct rank_graph *rank,
                        const struct levelling *levels)
{
    size_t steps = rank->step_starts.count, first = steps - MINIMUM(steps, (size_t)WARM_UP_STEPS);
    *runner = (struct runner){
        .graph = rank,
        .streams = allocate_zeroed(rank->stream_count, sizeof(*runner->streams)),
        .work_ends_ns = allocate_zeroed(rank->nodes.count, sizeof(*runner->work_ends_ns)),
        .queue_ns = allocate_zeroed(rank->queue_depth, sizeof(*runner->queue_ns)),
        .levels = levels,
        .next = rank->step_starts.items[first],
        .step = first};
}

/* A host that runs ahead takes less than a round, so the slowest of it and the streams counts. */
static double runner_finish(struct runner *runner)
{
    double round_ns = runner->now_ns - runner->round_start_ns;
    for (uint32_t i = 0; i < runner->graph->stream_count; i++)
        round_ns = fmax(round_ns, runner->streams[i].end_ns - runner->streams[i].round_end_ns);
    free(runner->streams);
    free(runner->work_ends_ns);
    free(runner->queue_ns);
    return round_ns;
}

/* The sum of the ranks' rounds. Buffers are finite, so a pipeline has its slowest stage's pace. */
static double finish_all(struct simulation *simulation)
{
    const struct job_graph *graph = simulation->graph;
    SCOPED_FREE double *slowest_ns = allocate_zeroed(graph->ranks.count + 1, sizeof(*slowest_ns));
    double sum_ns = 0;
    for (size_t i = 0; i < graph->ranks.count; i++) {
        uint32_t pipeline = simulation->frees_stages ? 0 : graph->ranks.items[i].pipeline;
        double round_ns = runner_finish(&simulation->runners[i]);
        if (pipeline)
            slowest_ns[pipeline] = fmax(slowest_ns[pipeline], round_ns);
        else
            sum_ns += round_ns;
    }
    ARRAY_EACH(rank, graph->ranks)
        sum_ns += slowest_ns[rank->pipeline];
    return sum_ns;
}

static enum step_limit limit_of(const struct job_label *label)
{
    switch (label->activity) {
    case ACTIVITY_COMPUTE:
        return LIMIT_KERNELS;
    case ACTIVITY_COMMUNICATION:
        return LIMIT_COMMUNICATION;
    case ACTIVITY_COPY:
        return LIMIT_COPIES;
    default:
        return LIMIT_HOST;
    }
}

/* A fused kernel's time is divided among its lines, as in a report. `ns` is indexed by text. */
static void add_to_places(const struct job_graph *graph, const struct job_label *label,
                          double own_ns, double *ns)
{
    struct slice list = pool_get(&graph->parts, label->parts);
    const struct job_part *parts = (const struct job_part *)list.data;
    size_t count = list.length / sizeof(*parts);
    double weights = 0, rest_ns = own_ns;
    for (size_t i = 0; i < count; i++)
        weights += parts[i].weight;
    for (size_t i = 1; i < count; i++) {
        double part_ns =
            floor(own_ns * (weights > 0 ? parts[i].weight / weights : 1 / (double)count));
        ns[parts[i].line] += part_ns;
        rest_ns -= part_ns;
    }
    ns[graph->places.items[label->place].name] += rest_ns;
}

/* `own_ns` has each label's time. */
static void find_busiest_place(const struct job_graph *graph, const double *own_ns,
                               enum step_limit limit, struct prediction *prediction)
{
    size_t texts = graph->texts.entries.count + 1;
    SCOPED_FREE double *ns = allocate_zeroed(texts, sizeof(*ns));
    for (uint32_t i = 0; i < job_label_count(graph); i++)
        if (limit_of(job_label(graph, i)) == limit)
            add_to_places(graph, job_label(graph, i), own_ns[i], ns);
    for (uint32_t name = 1; name < texts; name++) {
        double place_ns = ns[name] / graph->steps;
        if (place_ns > prediction->place_ns ||
            (place_ns == prediction->place_ns && prediction->place_name &&
             strcmp(job_text(graph, name).data, job_text(graph, prediction->place_name).data) <
                 0)) {
            prediction->place_name = name;
            prediction->place_ns = place_ns;
        }
    }
}

static void find_limit(const struct simulation *simulation, struct prediction *prediction)
{
    const struct job_graph *graph = simulation->graph;
    SCOPED_FREE double *own_ns = allocate_zeroed(job_label_count(graph), sizeof(*own_ns));
    SCOPED_FREE double *waited_ns = allocate_zeroed(job_label_count(graph), sizeof(*waited_ns));
    ARRAY_EACH(collective, graph->collectives)
        waited_ns[collective->label] += collective->waited_ns;
    for (uint32_t i = 0; i < job_label_count(graph); i++) {
        const struct job_label *label = job_label(graph, i);
        own_ns[i] = floor(simulation->factors[i] *
                          (graph->totals[i].ns - waited_ns[i] - simulation->levelled_ns[i]));
        prediction->busy_ns[limit_of(label)] += own_ns[i];
    }
    if (simulation->prefetches) // The uploads then run beside the other copies.
        prediction->busy_ns[LIMIT_COPIES] =
            fmin(prediction->busy_ns[LIMIT_COPIES], prediction->step_ns * graph->steps);
    enum step_limit busiest = 0;
    for (enum step_limit limit = 0; limit < LIMIT_TURNS; limit++) {
        prediction->busy_ns[limit] /= graph->steps;
        busiest = prediction->busy_ns[limit] > prediction->busy_ns[busiest] ? limit : busiest;
    }
    bool is_bound = prediction->busy_ns[busiest] >= BUSY_SHARE * prediction->step_ns;
    prediction->limit = is_bound ? busiest : LIMIT_TURNS;
    find_busiest_place(graph, own_ns, busiest, prediction);
    // Streams that run side by side add up to more than the step.
    for (enum step_limit limit = 0; limit < LIMIT_TURNS; limit++)
        prediction->busy_ns[limit] = fmin(prediction->busy_ns[limit], prediction->step_ns);
    prediction->place_ns = fmin(prediction->place_ns, prediction->step_ns);
}

/* Of several fixes for imbalance, the first counts. */
static struct imbalance apply_fixes(struct simulation *simulation, const struct fix *fixes,
                                    size_t count)
{
    const struct job_graph *graph = simulation->graph;
    struct imbalance imbalance = {0};
    for (uint32_t label = 0; label < job_label_count(graph); label++)
        simulation->factors[label] = 1;
    for (const struct fix *fix = fixes; count--; fix++) {
        bool levels = fix->kind == FIX_IMBALANCE && !imbalance.levels;
        simulation->uses_graphs |= fix->kind == FIX_CUDA_GRAPHS;
        simulation->prefetches |= fix->kind == FIX_PREFETCH;
        simulation->frees_stages |= fix->kind == FIX_PIPELINE;
        simulation->starts_on_time |= fix->kind == FIX_LATE_START;
        if (levels)
            imbalance = imbalance_at(graph, fix->place);
        for (uint32_t label = 0; label < job_label_count(graph); label++) {
            simulation->factors[label] *= fix_factor(graph, fix, label);
            simulation->is_levelled[label] |=
                levels && is_own_work(job_label(graph, label), fix->place);
        }
    }
    return imbalance;
}

/* Prefetched uploads hold nothing up, but still take their time. Returns that time per step. */
static double restore_uploads(struct simulation *simulation)
{
    const struct job_graph *graph = simulation->graph;
    double ns = 0;
    for (uint32_t label = 0; label < job_label_count(graph); label++) {
        if (!is_long_upload(graph, label))
            continue;
        simulation->factors[label] = 1;
        ns += graph->totals[label].ns;
    }
    return fmin(ns / graph->steps, 0x1p62);
}

struct prediction predict_step(const struct job_graph *graph, const struct fix *fixes, size_t count)
{
    size_t labels = job_label_count(graph), ranks = graph->ranks.count;
    SCOPED_FREE double *factors = allocate_zeroed(labels, sizeof(*factors));
    SCOPED_FREE bool *is_levelled = allocate_zeroed(labels, sizeof(*is_levelled));
    SCOPED_FREE double *levelled_ns = allocate_zeroed(labels, sizeof(*levelled_ns));
    SCOPED_FREE struct runner *runners = allocate_zeroed(ranks, sizeof(*runners));
    SCOPED_FREE struct meeting *meetings =
        allocate_zeroed(graph->collectives.count, sizeof(*meetings));
    struct simulation simulation = {.graph = graph,
                                    .factors = factors,
                                    .is_levelled = is_levelled,
                                    .levelled_ns = levelled_ns,
                                    .runners = runners,
                                    .meetings = meetings};
    SCOPED(imbalance_deinit) struct imbalance imbalance = apply_fixes(&simulation, fixes, count);
    for (size_t i = 0, step = 0; i < ranks; step += graph->ranks.items[i++].step_starts.count)
        runner_init(&runners[i], &graph->ranks.items[i],
                    imbalance.levels ? imbalance.levels + step : NULL);
    backlogs_init(&simulation);
    run_all(&simulation);
    backlogs_deinit(&simulation);
    free(simulation.ready.items);
    struct prediction prediction = {.step_ns =
                                        fmin(finish_all(&simulation) / graph->steps, 0x1p62)};
    if (simulation.prefetches)
        prediction.step_ns = fmax(prediction.step_ns, restore_uploads(&simulation));
    find_limit(&simulation, &prediction);
    return prediction;
}

char *rough_time(double ns)
{
    double unit_ns = ns >= 0.995e9 ? 1e9 : 1e6, value = (ns < 10 ? 0 : ns) / unit_ns;
    double digit = value > 0 ? pow(10, floor(log10(value)) - 1) : 1;
    value = round(value / digit) * digit;
    int decimals = value > 0 ? (int)fmin(fmax(1 - floor(log10(value) + 1e-9), 0), 6) : 0;
    return format_text("%.*f %s", decimals, value, unit_ns > 1e6 ? "s" : "ms");
}

char *describe_limit(const struct job_graph *graph, const struct prediction *prediction,
                     struct slice place)
{
    const char *const names[] = {graph->on_cpu ? "the operators" : "the GPU's kernels",
                                 "the collectives' transfers", "the copies",
                                 graph->on_cpu ? "the code between operators" : "the host's work"};
    SCOPED_BUFFER(text);
    if (prediction->limit == LIMIT_TURNS) {
        for (enum step_limit limit = 0; limit < LIMIT_TURNS; limit++) {
            SCOPED_FREE char *time = rough_time(prediction->busy_ns[limit]);
            if (prediction->busy_ns[limit] > (1 - BUSY_SHARE) / 2 * prediction->step_ns)
                buffer_printf(&text, "%s %s of %s", text.length ? "," : ". It would have", time,
                              names[limit]);
        }
        return format_text("No one thing would be the limit%s.", buffer_terminate(&text));
    }
    SCOPED_FREE char *time = rough_time(prediction->busy_ns[prediction->limit]);
    SCOPED_FREE char *part = rough_time(prediction->place_ns);
    if (place.length)
        buffer_printf(&text, ", %s of it at %.*s", part, SLICE_ARGS(place));
    return format_text("The limit would be %s: %s%s.", names[prediction->limit], time,
                       buffer_terminate(&text));
}

/* As measured on a small BERT: 1.2 to 1.7 times with operators, and 1.7 to 2.1 with stacks. */
double tracing_slowdown(const struct job_graph *graph)
{
    static const double slowdowns[TRACING_COUNT] = {1, 1.4, 2};
    return graph->on_cpu ? 1 : slowdowns[graph->tracing];
}
