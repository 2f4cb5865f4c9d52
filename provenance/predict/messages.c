#include "predict/messages.h"

#include "conventions/operators.h"
#include "model/route.h"

#define NOTABLE_SHARE 0.05 // Of the step.

/* Messages from the lower of two ranks to the higher, and back. */
struct traffic {
    uint32_t up, down;
};

/* Two ranks in one process group and one step. Interned: no field may leave padding. */
struct link_key {
    uint32_t window, step, group, low, high;
};

/* Messages arrive in order, so two kernels belong together if they carry the same ones, and both
 * ranks agree on the step's total. Interned: no field may leave padding. */
struct kernel_key {
    int64_t bytes;
    struct traffic before, own, total;
    uint32_t link, spare;
};

struct end {
    struct rank_graph *rank;
    const struct message *message;
};

struct matcher {
    struct job_graph *graph;
    struct pool links, kernels;
    ARRAY(struct end) first_ends; // Per item of `kernels`. `rank` is NULL once it is matched.
};

static struct step_node *node_of(struct end end)
{
    return &end.rank->nodes.items[end.message->node];
}

/* NCCL can leave a message in its buffers and return. Only a send that lasts far longer than its
 * receive has surely waited for it. */
static bool sends_ahead(struct end sender, struct end receiver)
{
    return !route_receives(sender.message->route) &&
           node_of(sender)->duration_ns < 2 * node_of(receiver)->duration_ns + STALL_NS;
}

static uint32_t name_link(struct job_graph *graph, struct end one, struct end other)
{
    bool is_mutual = route_sends(one.message->route) && route_receives(one.message->route);
    bool is_first = route_sends(one.message->route);
    struct slice group = job_text(graph, job_label(graph, node_of(one)->label)->group);
    SCOPED_FREE char *name =
        format_text("%.*s%s(%d%s%d)", SLICE_ARGS(group), group.length ? " " : "",
                    (is_first ? one : other).rank->rank, is_mutual ? "<->" : "->",
                    (is_first ? other : one).rank->rank);
    return pool_intern(&graph->texts, slice_of(name));
}

static void pair_up(struct job_graph *graph, struct end one, struct end other, uint32_t window)
{
    bool waits = node_of(one)->duration_ns > node_of(other)->duration_ns;
    struct end early = waits ? one : other, late = waits ? other : one;
    ARRAY_PUSH(graph->collectives,
               (struct collective){
                   .transfer_ns = node_of(late)->duration_ns,
                   .bytes = one.message->bytes,
                   .waited_ns = (double)(node_of(early)->duration_ns - node_of(late)->duration_ns),
                   .label = node_of(early)->label,
                   .member_count = 2,
                   .last_rank = late.rank->rank,
                   .link = name_link(graph, one, other),
                   .free_sender = sends_ahead(one, other)   ? one.rank->rank
                                  : sends_ahead(other, one) ? other.rank->rank
                                                            : NO_RANK});
    node_of(one)->after = node_of(other)->after = (uint32_t)graph->collectives.count - 1;
    node_of(one)->flags |= NODE_COLLECTIVE;
    node_of(other)->flags |= NODE_COLLECTIVE;
    one.rank->pipeline = other.rank->pipeline = window + 1;
}

static bool is_unmatched(const struct job_graph *graph, const struct step_node *node)
{
    return !(node->flags & NODE_COLLECTIVE) && label_is_message(job_label(graph, node->label));
}

/* A kernel with no route carries messages that are not counted, so the turns would be wrong. */
static bool has_all_routes(const struct job_graph *graph, const struct rank_graph *rank,
                           struct range nodes, size_t routed)
{
    size_t count = 0;
    for (uint32_t i = nodes.first; i < nodes.first + nodes.count; i++)
        count += is_unmatched(graph, &rank->nodes.items[i]);
    return count == routed;
}

static void match_step(struct matcher *matcher, struct rank_graph *rank, struct link_key link,
                       const struct message *messages, size_t count)
{
    SCOPED_FREE struct kernel_key *keys = allocate_zeroed(count, sizeof(*keys));
    SCOPED_TABLE(latest); // From a link to its latest item in `keys`.
    for (uint32_t i = 0; i < count; i++) {
        uint32_t route = messages[i].route, own = (uint32_t)rank->rank, peer = route_peer(route);
        uint32_t sends = route_sends(route), receives = route_receives(route);
        link.group = job_label(matcher->graph, rank->nodes.items[messages[i].node].label)->group;
        link.low = MINIMUM(own, peer);
        link.high = MAXIMUM(own, peer);
        struct kernel_key *key = &keys[i];
        key->link = POOL_INTERN_STRUCT(&matcher->links, link);
        key->bytes = messages[i].bytes;
        key->own =
            own < peer ? (struct traffic){sends, receives} : (struct traffic){receives, sends};
        uint32_t previous = table_put(&latest, key->link, i);
        if (previous != NONE)
            key->before = keys[previous].total;
        key->total =
            (struct traffic){key->before.up + key->own.up, key->before.down + key->own.down};
    }
    for (size_t i = 0; i < count; i++) {
        keys[i].total = keys[table_get(&latest, keys[i].link)].total;
        // Each direction has an order of its own.
        keys[i].before.up *= keys[i].own.up != 0;
        keys[i].before.down *= keys[i].own.down != 0;
        struct end end = {rank, &messages[i]};
        uint32_t index = POOL_INTERN_STRUCT(&matcher->kernels, keys[i]) - 1;
        if (index >= matcher->first_ends.count) {
            ARRAY_PUSH(matcher->first_ends, end);
            continue;
        }
        struct end *first = &matcher->first_ends.items[index];
        if (first->rank && first->rank != rank)
            pair_up(matcher->graph, *first, end, link.window);
        first->rank = NULL;
    }
}

void join_messages(struct job_graph *graph, const uint32_t *windows)
{
    struct matcher matcher = {.graph = graph};
    ARRAY_EACH(rank, graph->ranks) {
        if (!rank->messages.count || rank->rank == NO_RANK)
            continue;
        const struct message *next = rank->messages.items, *end = next + rank->messages.count;
        for (size_t step = 0; step < rank->step_starts.count; step++) {
            struct range nodes = rank_step_nodes(rank, step);
            while (next < end && next->node < nodes.first)
                next++;
            const struct message *first = next;
            while (next < end && next->node < nodes.first + nodes.count)
                next++;
            struct link_key link = {.window = windows[rank - graph->ranks.items],
                                    .step = rank->nodes.items[nodes.first].after};
            if (first < next && has_all_routes(graph, rank, nodes, (size_t)(next - first)))
                match_step(&matcher, rank, link, first, (size_t)(next - first));
        }
    }
    pool_deinit(&matcher.links);
    pool_deinit(&matcher.kernels);
    free(matcher.first_ends.items);
}

/* Without PyTorch's note, a send and receive kernel may be an all_to_all's. */
static bool has_noted_messages(const struct job_graph *graph)
{
    ARRAY_EACH(rank, graph->ranks)
        if (rank->messages.count)
            return true;
    for (uint32_t i = 0; i < job_label_count(graph); i++) {
        const struct job_label *label = job_label(graph, i);
        if (label_is_message(label) && label->group &&
            is_send_receive(job_text(graph, label->name)))
            return true;
    }
    return false;
}

/* Only a missing rank's neighbours have any, so each rank is judged alone. */
double count_unmatched_messages(const struct job_graph *graph)
{
    if (!has_noted_messages(graph))
        return 0;
    double count = 0;
    bool is_notable = false;
    ARRAY_EACH(rank, graph->ranks) {
        double ns = 0;
        for (size_t i = rank->step_starts.items[0]; i < rank->nodes.count; i++) {
            bool counts = is_unmatched(graph, &rank->nodes.items[i]);
            count += counts;
            ns += counts ? (double)rank->nodes.items[i].duration_ns : 0;
        }
        is_notable |= ns > NOTABLE_SHARE * graph->step_ns * (double)rank->step_starts.count;
    }
    return is_notable ? count : 0;
}

void warn_of_unmatched_messages(const struct job_graph *graph, struct warnings *warnings)
{
    if (graph->unmatched_messages > 0)
        warn(warnings,
             "%.0f send and receive kernels have no match on another rank, so their waiting counts "
             "as transfer, and predictions keep it; a match needs both ranks' profiles of the same "
             "steps, with PyTorch's notes of the peer",
             graph->unmatched_messages);
}
