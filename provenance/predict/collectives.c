#include "predict/collectives.h"

#include "model/route.h"
#include "predict/messages.h"

enum {
    MOST_STAGES = 256
};

/* Interned: no field may leave padding. */
struct step_key {
    uint32_t window; // Tells apart the profiles of one rank. A process with no rank has its own.
    uint32_t step;
    uint64_t sequence; // A hash of the rank's stage and of the step's collectives, in order.
};

struct call_key {
    uint32_t window, step;
    uint32_t group; // A text, or else one more than the number of the step's peers.
    uint32_t is_named, turn, count;
};

struct joiner {
    struct job_graph *graph;
    struct pool steps, calls;
    struct table upstream; // From a rank to the one from which it receives before it sends.
};

static uint32_t step_number(const struct rank_graph *rank, size_t step)
{
    return rank->nodes.items[rank->step_starts.items[step]].after;
}

static uint32_t last_step(const struct rank_graph *rank)
{
    return step_number(rank, rank->step_starts.count - 1);
}

/* With one profile of each rank, all end with the last step that they share. */
static void drop_unshared_ends(struct job_graph *graph)
{
    uint32_t latest_first = 0, earliest_last = UINT32_MAX;
    ARRAY_EACH(rank, graph->ranks) {
        if (rank->rank == NO_RANK || (rank > graph->ranks.items && rank[-1].rank == rank->rank))
            return;
        latest_first = MAXIMUM(latest_first, step_number(rank, 0));
        earliest_last = MINIMUM(earliest_last, last_step(rank));
    }
    ARRAY_EACH(rank, graph->ranks)
        while (latest_first <= earliest_last && last_step(rank) > earliest_last)
            rank->nodes.count = rank->step_starts.items[--rank->step_starts.count];
}

/* Ranks are joined if they end with the same step, in the same turn among their own profiles. */
static void number_windows(struct job_graph *graph, uint32_t *windows)
{
    SCOPED_TABLE(turns);
    SCOPED_TABLE(known);
    SCOPED_FREE size_t *fewest = allocate_zeroed(graph->ranks.count, sizeof(*fewest));
    for (uint32_t i = 0; i < graph->ranks.count; i++) {
        const struct rank_graph *rank = &graph->ranks.items[i];
        uint64_t own = pair_key((uint32_t)rank->rank, last_step(rank));
        uint32_t turn = table_get(&turns, own) + 1;
        table_put(&turns, own, turn);
        uint64_t key = pair_key(turn, last_step(rank));
        if (rank->rank != NO_RANK && table_get(&known, key) == NONE)
            table_put(&known, key, i);
        windows[i] = rank->rank == NO_RANK ? i : table_get(&known, key);
        if (windows[i] == i || rank->step_starts.count < fewest[windows[i]])
            fewest[windows[i]] = rank->step_starts.count;
    }
    for (uint32_t i = 0; i < graph->ranks.count; i++) {
        index_array *starts = &graph->ranks.items[i].step_starts;
        size_t kept = fewest[windows[i]];
        memmove(starts->items, starts->items + starts->count - kept, kept * sizeof(uint32_t));
        starts->count = kept;
    }
}

/* Ranks that receive from one another in a ring all count as the same stage. */
static uint32_t stage_of(const struct joiner *joiner, const struct rank_graph *rank)
{
    uint32_t stage = 0, at = (uint32_t)rank->rank;
    while (stage < MOST_STAGES && (at = table_get(&joiner->upstream, at)) != NONE)
        stage++;
    return stage;
}

/* Without routes, stages still differ in their collectives, or in where they send and receive. */
static uint64_t hash_sequence(const struct joiner *joiner, const struct rank_graph *rank,
                              struct range step)
{
    const struct job_graph *graph = joiner->graph;
    uint64_t hash = stage_of(joiner, rank);
    for (uint32_t i = step.first; i < step.first + step.count; i++) {
        const struct step_node *node = &rank->nodes.items[i];
        if (node->kind != NODE_WORK && !(node->flags & NODE_COLLECTIVE))
            continue;
        const struct job_label *label = job_label(graph, node->label);
        if (label->activity == ACTIVITY_COMMUNICATION)
            hash = (hash +
                    pair_key(node->flags & NODE_COLLECTIVE ? 0 : label->place + 1, label->name)) *
                       UINT64_C(0x9e3779b97f4a7c15) +
                   (hash >> 32);
    }
    return hash;
}

static void add_member(struct joiner *joiner, const struct rank_graph *rank, struct step_node *node,
                       struct call_key key, int64_t bytes)
{
    struct job_graph *graph = joiner->graph;
    node->after = POOL_INTERN_STRUCT(&joiner->calls, key) - 1;
    if (node->after == graph->collectives.count)
        ARRAY_PUSH(graph->collectives, (struct collective){.transfer_ns = INT64_MAX,
                                                           .label = node->label,
                                                           .peers = ARRAY_LAST(rank->peers)});
    struct collective *collective = &graph->collectives.items[node->after];
    if (collective->peers != ARRAY_LAST(rank->peers))
        collective->peers = NONE;
    collective->member_count++;
    collective->waited_ns += (double)node->duration_ns;
    collective->bytes = MAXIMUM(collective->bytes, bytes);
    if (node->duration_ns < collective->transfer_ns) {
        collective->transfer_ns = node->duration_ns;
        collective->last_rank = rank->rank;
    }
    if (!graph->places.items[job_label(graph, collective->label)->place].file &&
        graph->places.items[job_label(graph, node->label)->place].file)
        collective->label = node->label;
}

/* A call is known by its turn in its process group. Where no profile names the group, the ranks
 * with the same sequence of collectives are taken to be it. `*bytes` moves past the step's. */
static void join_step(struct joiner *joiner, struct rank_graph *rank, uint32_t window, size_t step,
                      const int64_t **bytes)
{
    const struct job_graph *graph = joiner->graph;
    struct range nodes = rank_step_nodes(rank, step);
    struct step_key step_key = {window, step_number(rank, step),
                                hash_sequence(joiner, rank, nodes)};
    uint32_t peers = POOL_INTERN_STRUCT(&joiner->steps, step_key);
    ARRAY_PUSH(rank->peers, peers - 1);
    struct table counts[2] = {{0}};
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = nodes.first; i < nodes.first + nodes.count; i++) {
            struct step_node *node = &rank->nodes.items[i];
            if (!(node->flags & NODE_COLLECTIVE))
                continue;
            uint32_t group = job_label(graph, node->label)->group;
            uint32_t turn = table_get(&counts[pass], group) + 1;
            table_put(&counts[pass], group, turn);
            if (pass)
                add_member(joiner, rank, node,
                           (struct call_key){.window = window,
                                             .step = step_key.step,
                                             .group = group ? group : peers,
                                             .is_named = group != 0,
                                             .turn = turn,
                                             .count = table_get(&counts[0], group)},
                           *(*bytes)++);
        }
    }
    table_deinit(&counts[0]);
    table_deinit(&counts[1]);
}

void join_collectives(struct job_graph *graph)
{
    struct joiner joiner = {.graph = graph};
    SCOPED_FREE uint32_t *windows = allocate_zeroed(graph->ranks.count, sizeof(*windows));
    drop_unshared_ends(graph);
    number_windows(graph, windows);
    ARRAY_EACH(rank, graph->ranks) {
        uint32_t first = rank->messages.count ? rank->messages.items->route : 0;
        if (rank->rank != NO_RANK && route_receives(first) && !route_sends(first))
            table_put(&joiner.upstream, (uint32_t)rank->rank, route_peer(first));
    }
    for (size_t i = 0; i < graph->ranks.count; i++) {
        struct rank_graph *rank = &graph->ranks.items[i];
        const int64_t *bytes = rank->message_bytes.items;
        for (uint32_t node = 0; node < rank->step_starts.items[0]; node++)
            if (rank->nodes.items[node].flags & NODE_COLLECTIVE)
                bytes++;
        for (size_t step = 0; step < rank->step_starts.count; step++)
            join_step(&joiner, rank, windows[i], step, &bytes);
    }
    ARRAY_EACH(collective, graph->collectives)
        collective->waited_ns -= (double)collective->transfer_ns * collective->member_count;
    join_messages(graph, windows);
    graph->peer_count = (uint32_t)joiner.steps.entries.count;
    pool_deinit(&joiner.steps);
    pool_deinit(&joiner.calls);
    table_deinit(&joiner.upstream);
}

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct collective_row *a = first, *b = second;
    const struct job_graph *graph = context;
    double a_ns = a->transfer_ns + a->waited_ns, b_ns = b->transfer_ns + b->waited_ns;
    int order = COMPARE(b_ns, a_ns);
    if (!order)
        order =
            strverscmp(job_place_name(graph, a->place).data, job_place_name(graph, b->place).data);
    if (!order)
        order = strcmp(job_text(graph, a->name).data, job_text(graph, b->name).data);
    return order ? order
                 : strverscmp(job_text(graph, a->group).data, job_text(graph, b->group).data);
}

/* `last_share` holds the count of the rank that leads so far. */
static void add_to_row(struct collective_row *row, uint32_t index, struct table *last_counts,
                       const struct collective *collective)
{
    double members = collective->member_count;
    row->ranks = MAXIMUM(row->ranks, collective->member_count);
    row->calls += members;
    row->bytes += members * (double)collective->bytes;
    row->transfer_ns += members * (double)collective->transfer_ns;
    row->timed_ns += collective->bytes ? members * (double)collective->transfer_ns : 0;
    row->waited_ns += collective->waited_ns;
    if (collective->waited_ns <= 0)
        return;
    uint64_t key = pair_key(index, (uint32_t)collective->last_rank);
    uint32_t count = table_get(last_counts, key) + 1;
    table_put(last_counts, key, count);
    if ((count + 1) * members > row->last_share) {
        row->last_share = (count + 1) * members;
        row->last_rank = collective->last_rank;
    }
}

static void divide_row(struct collective_row *row, double steps)
{
    row->last_share /= fmax(row->calls, 1);
    row->calls /= steps;
    row->bytes /= steps;
    row->transfer_ns /= steps;
    row->timed_ns /= steps;
    row->waited_ns /= steps;
}

collective_row_array collective_rows(const struct job_graph *graph)
{
    collective_row_array rows = {0};
    SCOPED(pool_deinit) struct pool keys = {0};
    SCOPED_TABLE(last_counts);
    ARRAY_EACH(collective, graph->collectives) {
        const struct job_label *label = job_label(graph, collective->label);
        uint32_t group = collective->link ? collective->link : label->group;
        uint32_t key[] = {label->place, label->name, group};
        uint32_t index = POOL_INTERN_STRUCT(&keys, key) - 1;
        if (index >= rows.count)
            ARRAY_PUSH(rows, (struct collective_row){.place = label->place,
                                                     .name = label->name,
                                                     .group = group,
                                                     .last_rank = NO_RANK});
        add_to_row(&rows.items[index], index, &last_counts, collective);
    }
    // A group's ranks are only some of the job's, and the row is of those.
    double steps_of_rank = graph->steps / fmax(graph->rank_count, 1);
    ARRAY_EACH(row, rows)
        divide_row(row, row->group ? steps_of_rank * row->ranks : graph->steps);
    if (rows.count)
        qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, (void *)graph);
    return rows;
}

static struct collective_row total_of(const struct job_graph *graph, bool of_messages)
{
    struct collective_row total = {.place = NONE, .last_rank = NO_RANK};
    SCOPED_TABLE(last_counts);
    ARRAY_EACH(collective, graph->collectives)
        if ((collective->link != 0) == of_messages)
            add_to_row(&total, 0, &last_counts, collective);
    divide_row(&total, fmax(graph->steps, 1));
    return total;
}

struct collective_row collective_total(const struct job_graph *graph)
{
    return total_of(graph, false);
}

struct collective_row message_total(const struct job_graph *graph)
{
    return total_of(graph, true);
}
