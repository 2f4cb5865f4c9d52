#include "predict/imbalance.h"

enum {
    OUTLIER_RATIO = 4 // Of the slowest rank's lead over the median, to the median's over the least.
};

/* One rank's time in one step, on the host or on the device. */
struct own_time {
    double ns;
    uint32_t peers; // Twice their number, and one more for device work.
    uint32_t level; // An index into the levels.
    int rank;
};

typedef ARRAY(struct own_time) own_time_array;

static int compare_times(const void *first, const void *second)
{
    const struct own_time *a = first, *b = second;
    if (a->peers != b->peers)
        return COMPARE(a->peers, b->peers);
    return a->ns != b->ns ? COMPARE(a->ns, b->ns) : COMPARE(a->level, b->level);
}

static own_time_array list_own_times(const struct job_graph *graph, uint32_t place)
{
    own_time_array times = {0};
    SCOPED_FREE bool *counts = allocate_zeroed(job_label_count(graph), sizeof(*counts));
    for (uint32_t label = 0; label < job_label_count(graph); label++)
        counts[label] = is_own_work(job_label(graph, label), place);
    ARRAY_EACH(rank, graph->ranks) {
        for (size_t step = 0; step < rank->step_starts.count; step++) {
            struct range nodes = rank_step_nodes(rank, step);
            double ns[2] = {0};
            for (uint32_t i = nodes.first; i < nodes.first + nodes.count; i++) {
                const struct step_node *node = &rank->nodes.items[i];
                if (counts[node->label])
                    ns[node->kind == NODE_WORK] += (double)node->duration_ns;
            }
            uint32_t level = (uint32_t)times.count / 2;
            for (uint32_t side = 0; side < 2; side++)
                ARRAY_PUSH(times, (struct own_time){ns[side], 2 * rank->peers.items[step] + side,
                                                    level, rank->rank});
        }
    }
    ARRAY_SORT(times, compare_times);
    return times;
}

struct rank_excess {
    int rank;
    double ns;
};

static int compare_excesses(const void *first, const void *second)
{
    const struct rank_excess *a = first, *b = second;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->ns, b->ns);
}

static void find_slowest_rank(struct imbalance *imbalance, struct rank_excess *excesses,
                              size_t count)
{
    if (count)
        qsort(excesses, count, sizeof(*excesses), compare_excesses);
    for (size_t first = 0, end = 0; first < count; first = end) {
        double ns = 0;
        for (; end < count && excesses[end].rank == excesses[first].rank; end++)
            ns += excesses[end].ns;
        imbalance->slowest_count++;
        if (ns / imbalance->excess_ns > imbalance->rank_part) {
            imbalance->rank_part = ns / imbalance->excess_ns;
            imbalance->rank = excesses[first].rank;
        }
    }
}

struct imbalance imbalance_at(const struct job_graph *graph, uint32_t place)
{
    own_time_array times = list_own_times(graph, place);
    struct imbalance imbalance = {
        .levels = allocate_zeroed(times.count / 2, sizeof(struct levelling)), .rank = NO_RANK};
    ARRAY(struct rank_excess) excesses = {0};
    double host_ns = 0;
    for (size_t first = 0, end = 0; first < times.count; first = end) {
        while (end < times.count && times.items[end].peers == times.items[first].peers)
            end++;
        const struct own_time *peers = times.items + first, *slowest = &times.items[end - 1];
        size_t count = end - first;
        bool is_work = peers->peers % 2;
        double median_ns = peers[(count - 1) / 2].ns, upper_ns = peers[count / 2].ns;
        for (const struct own_time *one = peers; one <= slowest; one++) {
            struct levelling *level = &imbalance.levels[one->level];
            *(is_work ? &level->work : &level->host) =
                one->ns > median_ns ? median_ns / one->ns : 1;
        }
        double excess_ns = slowest->ns - median_ns;
        if (excess_ns <= 0)
            continue;
        ARRAY_PUSH(excesses, (struct rank_excess){slowest->rank, excess_ns});
        imbalance.excess_ns += excess_ns;
        host_ns += is_work ? 0 : excess_ns;
        if (slowest->ns - upper_ns > OUTLIER_RATIO * (upper_ns - peers->ns))
            imbalance.outlier_part += excess_ns;
    }
    find_slowest_rank(&imbalance, excesses.items, excesses.count);
    imbalance.is_hosts = 2 * host_ns > imbalance.excess_ns;
    imbalance.outlier_part /= fmax(imbalance.excess_ns, 1);
    // One slow rank is in one stage, so a mean over all stages would understate it.
    double own_steps = graph->steps / fmax(graph->rank_count, 1);
    imbalance.rank_ns = imbalance.rank_part * imbalance.excess_ns / fmax(own_steps, 1);
    imbalance.excess_ns /= fmax(graph->peer_count, 1);
    free(excesses.items);
    free(times.items);
    return imbalance;
}

/* The time at one place in one step of all its peers. */
struct peer_times {
    uint32_t peers, place;
    double sum_ns, most_ns;
};

struct unevenness {
    ARRAY(struct peer_times) times;
    struct table of_key;
    double *own_ns; // Per place, in the step that is being added.
};

static void add_step(struct unevenness *uneven, const struct job_graph *graph,
                     const struct rank_graph *rank, size_t step)
{
    struct range nodes = rank_step_nodes(rank, step);
    const struct step_node *first = rank->nodes.items + nodes.first, *end = first + nodes.count;
    for (const struct step_node *node = first; node < end; node++)
        if (is_own_work(job_label(graph, node->label), ANY_PLACE))
            uneven->own_ns[job_label(graph, node->label)->place] += (double)node->duration_ns;
    for (const struct step_node *node = first; node < end; node++) {
        uint32_t place = job_label(graph, node->label)->place, peers = rank->peers.items[step];
        if (uneven->own_ns[place] <= 0)
            continue;
        uint32_t index = table_get(&uneven->of_key, pair_key(peers, place));
        if (index >= uneven->times.count) {
            index = (uint32_t)uneven->times.count;
            table_put(&uneven->of_key, pair_key(peers, place), index);
            ARRAY_PUSH(uneven->times, (struct peer_times){.peers = peers, .place = place});
        }
        struct peer_times *times = &uneven->times.items[index];
        times->sum_ns += uneven->own_ns[place];
        times->most_ns = fmax(times->most_ns, uneven->own_ns[place]);
        uneven->own_ns[place] = 0;
    }
}

size_t most_uneven_places(const struct job_graph *graph, uint32_t *places, size_t most)
{
    SCOPED_FREE double *ns = allocate_zeroed(graph->places.count, sizeof(*ns));
    SCOPED_FREE double *sizes = allocate_zeroed(graph->peer_count, sizeof(*sizes));
    struct unevenness uneven = {.own_ns = ns};
    ARRAY_EACH(rank, graph->ranks) {
        for (size_t step = 0; step < rank->step_starts.count; step++) {
            add_step(&uneven, graph, rank, step);
            sizes[rank->peers.items[step]]++;
        }
    }
    ARRAY_EACH(times, uneven.times)
        ns[times->place] += floor(times->most_ns - times->sum_ns / sizes[times->peers]);
    free(uneven.times.items);
    table_deinit(&uneven.of_key);
    size_t count = 0;
    for (; count < most; count++) {
        uint32_t best = NONE;
        for (uint32_t place = 0; place < graph->places.count; place++)
            if (ns[place] > 0 &&
                (best == NONE || ns[place] > ns[best] ||
                 (ns[place] == ns[best] &&
                  strcmp(job_place_name(graph, place).data, job_place_name(graph, best).data) < 0)))
                best = place;
        if (best == NONE)
            break;
        places[count] = best;
        ns[best] = 0;
    }
    return count;
}
