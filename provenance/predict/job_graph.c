#include "predict/job_graph.h"

#include "account/row_names.h"

void job_graph_deinit(struct job_graph *graph)
{
    pool_deinit(&graph->texts);
    pool_deinit(&graph->origins);
    pool_deinit(&graph->parts);
    pool_deinit(&graph->labels);
    pool_deinit(&graph->files);
    free(graph->places.items);
    table_deinit(&graph->place_of_name);
    table_deinit(&graph->traits_of_name);
    ARRAY_EACH(rank, graph->ranks) {
        free(rank->nodes.items);
        free(rank->message_bytes.items);
        free(rank->messages.items);
        free(rank->step_starts.items);
        free(rank->peers.items);
    }
    free(graph->ranks.items);
    free(graph->collectives.items);
    free(graph->totals);
}

struct range rank_step_nodes(const struct rank_graph *rank, size_t step)
{
    uint32_t first = rank->step_starts.items[step];
    size_t end =
        step + 1 < rank->step_starts.count ? rank->step_starts.items[step + 1] : rank->nodes.count;
    return (struct range){first, (uint32_t)(end - first)};
}

uint32_t job_find_place(const struct job_graph *graph, struct slice name)
{
    uint32_t text = pool_find(&graph->texts, name);
    return text ? table_get(&graph->place_of_name, text) : NONE;
}

bool job_runs_file(const struct job_graph *graph, const char *part)
{
    ARRAY_EACH(path, graph->files.entries)
        if (slice_has(*path, part))
            return true;
    return false;
}

static bool comes_before(const struct job_graph *graph, const double *ns, uint32_t a, uint32_t b)
{
    struct slice name_a = job_place_name(graph, a), name_b = job_place_name(graph, b);
    if (slice_is(name_a, UNATTRIBUTED) || slice_is(name_b, UNATTRIBUTED))
        return slice_is(name_b, UNATTRIBUTED);
    return ns[a] != ns[b] ? ns[a] > ns[b] : strverscmp(name_a.data, name_b.data) < 0;
}

struct place_sums job_sum_places(const struct job_graph *graph,
                                 bool (*counts)(const struct job_label *, unsigned argument),
                                 unsigned argument)
{
    struct place_sums sums = {.of_place_ns = allocate_zeroed(graph->places.count, sizeof(double)),
                              .largest = NONE};
    if (graph->steps <= 0)
        return sums;
    SCOPED_FREE bool *has_any = allocate_zeroed(graph->places.count, sizeof(*has_any));
    // Whole numbers add up exactly in any order, so the division comes last.
    for (uint32_t i = 0; i < job_label_count(graph); i++) {
        const struct job_label *label = job_label(graph, i);
        if (graph->totals[i].count <= 0 || !counts(label, argument))
            continue;
        sums.ns += graph->totals[i].ns;
        sums.count += graph->totals[i].count;
        sums.of_place_ns[label->place] += graph->totals[i].ns;
        has_any[label->place] = true;
    }
    for (uint32_t place = 0; place < graph->places.count; place++) {
        sums.of_place_ns[place] /= graph->steps;
        if (has_any[place] &&
            (sums.largest == NONE || comes_before(graph, sums.of_place_ns, place, sums.largest)))
            sums.largest = place;
    }
    sums.ns /= graph->steps;
    sums.count /= graph->steps;
    return sums;
}
