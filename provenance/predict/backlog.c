#include "predict/backlog.h"

/* Node 0 begins a step, so here it stands for no node. */
struct held_node {
    struct issue issue;
    double ready_ns; // Of a stream's wait. If NAN, it is the end of `after`.
    uint32_t after, next;
};

struct held_stream {
    uint32_t first, last, latest_work;
    bool awaits_peer; // Its first node is a message that has begun.
};

struct backlog {
    struct held_node *nodes;
    struct held_stream *streams;
    size_t count;
};

/* The end of a message that began first. */
struct arrival {
    struct runner *runner;
    double start_ns;
    uint32_t node;
    bool has_ended;
};

void backlogs_init(struct simulation *simulation)
{
    const struct job_graph *graph = simulation->graph;
    for (size_t i = 0; i < graph->ranks.count; i++) {
        const struct rank_graph *rank = &graph->ranks.items[i];
        if (!rank->pipeline)
            continue;
        struct backlog *backlog = allocate_zeroed(1, sizeof(*backlog));
        backlog->nodes = allocate_zeroed(rank->nodes.count, sizeof(*backlog->nodes));
        backlog->streams = allocate_zeroed(rank->stream_count, sizeof(*backlog->streams));
        simulation->runners[i].backlog = backlog;
        if (!simulation->arrivals)
            simulation->arrivals =
                allocate_zeroed(ROUNDS * graph->collectives.count, sizeof(struct arrival));
    }
}

void backlogs_deinit(struct simulation *simulation)
{
    for (size_t i = 0; i < simulation->graph->ranks.count; i++) {
        struct backlog *backlog = simulation->runners[i].backlog;
        if (backlog) {
            free(backlog->nodes);
            free(backlog->streams);
        }
        free(backlog);
    }
    free(simulation->arrivals);
}

bool backlog_is_empty(const struct runner *runner)
{
    return !runner->backlog->count;
}

static const struct collective *message_of(const struct simulation *simulation,
                                           const struct step_node *node)
{
    const struct collective *all = simulation->graph->collectives.items;
    return node->flags & NODE_COLLECTIVE && all[node->after].link ? &all[node->after] : NULL;
}

static uint32_t awaited_node(const struct runner *runner, const struct step_node *node)
{
    if (node->after == NONE)
        return 0;
    return node->flags & NODE_AFTER_STREAM ? runner->backlog->streams[node->after].latest_work
                                           : node->after;
}

bool backlog_blocks(const struct simulation *simulation, const struct runner *runner)
{
    const struct step_node *node = &runner->graph->nodes.items[runner->next];
    if (backlog_is_empty(runner) || simulation->factors[node->label] <= 0)
        return false;
    switch (node->kind) {
    case NODE_LAUNCH:
        return !simulation->uses_graphs &&
               isnan(runner->queue_ns[(runner->queue_slot + 1) % runner->graph->queue_depth]);
    case NODE_WAIT:
        return node->flags & NODE_AFTER_ALL ||
               isnan(runner->work_ends_ns[awaited_node(runner, node)]);
    case NODE_STREAM_WAIT:
        return node->flags & NODE_AFTER_ALL;
    case NODE_WORK:
        return node->flags & NODE_COLLECTIVE && !message_of(simulation, node) &&
               runner->backlog->streams[node->stream].first;
    default:
        return false;
    }
}

static void pop(struct backlog *backlog, struct held_stream *stream)
{
    stream->first = backlog->nodes[stream->first].next;
    stream->awaits_peer = false;
    backlog->count--;
}

/* The transfer begins at `met_ns`, or never if that is INFINITY. A free sender takes no longer than
 * it did, and nor does a message that is alone. */
static void end_message(const struct simulation *simulation, struct arrival *own, double met_ns)
{
    struct runner *runner = own->runner;
    const struct step_node *node = &runner->graph->nodes.items[own->node];
    const struct collective *message = message_of(simulation, node);
    struct issue issue = runner->backlog->nodes[own->node].issue;
    double end_ns = met_ns + issue.factor * (double)message->transfer_ns;
    double recorded_ns = own->start_ns + issue.factor * (double)node->duration_ns;
    if (isinf(met_ns) || (runner->graph->rank == message->free_sender && recorded_ns < end_ns))
        end_work(runner, issue, own->start_ns, recorded_ns);
    else
        end_work(runner, issue, met_ns, end_ns);
    own->has_ended = true;
    pop(runner->backlog, &runner->backlog->streams[node->stream]);
}

static struct arrival *arrival_of(const struct simulation *simulation, const struct runner *runner,
                                  uint32_t node)
{
    size_t message = runner->graph->nodes.items[node].after;
    return &simulation->arrivals[ROUNDS * message + runner->round];
}

static void begin_message(struct simulation *simulation, struct runner *runner,
                          struct held_stream *stream)
{
    struct issue issue = runner->backlog->nodes[stream->first].issue;
    struct arrival own = {runner, start_of_work(simulation, runner, issue), stream->first, false};
    struct arrival *first = arrival_of(simulation, runner, stream->first);
    if (simulation->frees_stages) {
        end_message(simulation, &own, own.start_ns);
    } else if (!first->runner) {
        *first = own;
        stream->awaits_peer = true;
    } else {
        double met_ns = fmax(first->start_ns, own.start_ns);
        end_message(simulation, &own, met_ns);
        if (!first->has_ended)
            end_message(simulation, first, met_ns);
        wake(simulation, first->runner);
    }
}

static void run_stream(struct simulation *simulation, struct runner *runner, uint32_t index)
{
    struct held_stream *stream = &runner->backlog->streams[index];
    while (stream->first && !stream->awaits_peer) {
        const struct held_node *held = &runner->backlog->nodes[stream->first];
        const struct step_node *node = &runner->graph->nodes.items[stream->first];
        if (node->kind == NODE_STREAM_WAIT) {
            double ready_ns =
                isnan(held->ready_ns) ? runner->work_ends_ns[held->after] : held->ready_ns;
            if (isnan(ready_ns))
                return;
            runner->streams[index].ready_ns = fmax(runner->streams[index].ready_ns, ready_ns);
        } else if (node->flags & NODE_COLLECTIVE && held->issue.factor > 0) {
            begin_message(simulation, runner, stream);
            continue;
        } else {
            run_work(simulation, runner, held->issue);
        }
        pop(runner->backlog, stream);
    }
}

bool backlog_take(struct simulation *simulation, struct runner *runner, double factor)
{
    struct backlog *backlog = runner->backlog;
    uint32_t index = (uint32_t)runner->next;
    const struct step_node *node = &runner->graph->nodes.items[index];
    if (node->kind != NODE_WORK && node->kind != NODE_STREAM_WAIT)
        return false;
    struct held_stream *stream = &backlog->streams[node->stream];
    struct held_node held = {.issue = issue_next(runner, factor)};
    if (node->kind == NODE_STREAM_WAIT) {
        held.after = awaited_node(runner, node);
        held.ready_ns =
            node->flags & NODE_AFTER_ALL ? runner->all_end_ns : runner->work_ends_ns[held.after];
    } else {
        stream->latest_work = index;
        if (node->flags & NODE_COLLECTIVE && factor > 0 && !message_of(simulation, node))
            return false;
        runner->work_ends_ns[index] = NAN;
        if (factor > 0)
            runner->queue_ns[runner->queue_slot] = NAN;
    }
    backlog->nodes[index] = held;
    *(stream->first ? &backlog->nodes[stream->last].next : &stream->first) = index;
    stream->last = index;
    backlog->count++;
    run_stream(simulation, runner, node->stream);
    return true;
}

void backlog_run(struct simulation *simulation, struct runner *runner)
{
    for (size_t before = 0; before != runner->backlog->count;) {
        before = runner->backlog->count;
        for (uint32_t stream = 0; before && stream < runner->graph->stream_count; stream++)
            run_stream(simulation, runner, stream);
    }
}

static void release_runner(struct simulation *simulation, struct runner *runner, bool only_free)
{
    for (uint32_t i = 0; runner->backlog && i < runner->graph->stream_count; i++) {
        const struct held_stream *stream = &runner->backlog->streams[i];
        if (!stream->awaits_peer)
            continue;
        const struct step_node *node = &runner->graph->nodes.items[stream->first];
        if (only_free && message_of(simulation, node)->free_sender != runner->graph->rank)
            continue;
        end_message(simulation, arrival_of(simulation, runner, stream->first), INFINITY);
        wake(simulation, runner);
    }
}

/* Free senders go first, because they really do not wait. */
bool release_messages(struct simulation *simulation)
{
    for (int pass = 0; pass < 2 && !simulation->ready.count; pass++)
        for (size_t i = 0; i < simulation->graph->ranks.count; i++)
            release_runner(simulation, &simulation->runners[i], !pass);
    return simulation->ready.count;
}
