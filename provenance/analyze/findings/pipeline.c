/* Finds a pipeline's bubble: the time for which stages wait for one another's messages. */
#include "analyze/findings/gains.h"
#include "predict/collectives.h"

/* These also make other stages wait, and have findings of their own. */
#define CAUSES (KIND_BIT(DATA) | KIND_BIT(HOST) | KIND_BIT(STRAGGLER) | KIND_BIT(IMBALANCE))

#define UNEVEN_RATIO 1.1 // Of the busiest rank's work to the mean.

static uint32_t largest_place(const struct job_graph *graph, const double *ns)
{
    uint32_t largest = 0;
    for (uint32_t i = 1; i < graph->places.count; i++)
        if (ns[i] > ns[largest] ||
            (ns[i] == ns[largest] &&
             strverscmp(job_place_name(graph, i).data, job_place_name(graph, largest).data) < 0))
            largest = i;
    return largest;
}

static uint32_t place_of_longest_waits(const struct job_graph *graph)
{
    SCOPED_FREE double *waited_ns = allocate_zeroed(graph->places.count, sizeof(*waited_ns));
    ARRAY_EACH(collective, graph->collectives)
        if (collective->link)
            waited_ns[job_label(graph, collective->label)->place] += collective->waited_ns;
    return largest_place(graph, waited_ns);
}

/* The kernels' time per step of the pipeline's ranks. */
struct loads {
    const struct rank_graph *busiest;
    double most_ns, mean_ns;
};

static double compute_ns(const struct job_graph *graph, const struct step_node *node)
{
    bool counts =
        node->kind == NODE_WORK && job_label(graph, node->label)->activity == ACTIVITY_COMPUTE;
    return counts ? (double)node->duration_ns : 0;
}

static struct loads loads_of(const struct job_graph *graph)
{
    struct loads loads = {0};
    double count = 0;
    ARRAY_EACH(rank, graph->ranks) {
        if (!rank->pipeline)
            continue;
        double ns = 0;
        for (size_t i = rank->step_starts.items[0]; i < rank->nodes.count; i++)
            ns += compute_ns(graph, &rank->nodes.items[i]);
        ns /= (double)rank->step_starts.count;
        loads.mean_ns += (ns - loads.mean_ns) / ++count;
        if (ns > loads.most_ns)
            loads = (struct loads){rank, ns, loads.mean_ns};
    }
    return loads;
}

/* Where the busiest rank has the most time beyond the mean of its pipeline. */
static uint32_t place_of_extra_work(const struct job_graph *graph, const struct rank_graph *busiest)
{
    SCOPED_FREE double *extra_ns = allocate_zeroed(graph->places.count, sizeof(*extra_ns));
    double count = 0;
    ARRAY_EACH(rank, graph->ranks)
        count += rank->pipeline == busiest->pipeline;
    ARRAY_EACH(rank, graph->ranks) {
        if (rank->pipeline != busiest->pipeline)
            continue;
        double weight = rank == busiest ? count - 1 : -1;
        for (size_t i = rank->step_starts.items[0]; i < rank->nodes.count; i++) {
            const struct step_node *node = &rank->nodes.items[i];
            extra_ns[job_label(graph, node->label)->place] += weight * compute_ns(graph, node);
        }
    }
    return largest_place(graph, extra_ns);
}

static const char *advice_for(bool is_uneven, bool is_even)
{
    if (is_uneven)
        return "Move layers from that rank's stage to the others. Then use more microbatches, or "
               "an interleaved schedule.";
    return is_even ? "Use more microbatches, or an interleaved schedule."
                   : "Give the stages equal work, and use more microbatches or an interleaved "
                     "schedule. `kblame collectives` shows which rank waits for which.";
}

static bool is_message(const struct job_label *label, unsigned unused)
{
    (void)unused;
    return label_is_message(label);
}

/* With one end of a message unknown, any stage or the network may be the cause. */
static bool add_unmatched_waits(struct finder *finder, double lost_ns)
{
    if (!reaches_threshold(finder, lost_ns))
        return false;
    SCOPED_SUMS sums = job_sum_places(finder->graph, is_message, 0);
    add_at_place(
        finder, sums.largest, 0,
        (struct finding){
            .is_always_listed = true,
            .listed_as_ns = llround(lost_ns),
            .evidence = format_text(
                "Sends and receives hold up each step for %.3f ms. For some, the other end was not "
                "found in these profiles, so kblame cannot tell waiting for another stage from "
                "slow transfers, or say what a fix would gain.",
                ms(lost_ns)),
            .advice = "Give every rank's profile of the same steps. If you did, `kblame report "
                      "--by rank` shows whether one rank has more work than the others."});
    return true;
}

static bool add_bubble(struct finder *finder)
{
    struct collective_row total = message_total(finder->graph);
    if (!reaches_threshold(finder, total.waited_ns))
        return false;
    struct fix fix = {.kind = FIX_PIPELINE};
    double gain_ns = gain_after(finder, fix, CAUSES);
    if (!reaches_threshold(finder, gain_ns))
        return false;
    SCOPED_FREE char *condition = condition_text(finder, CAUSES);
    struct loads loads = loads_of(finder->graph);
    // A straggler's work is not its stage's, and a missing rank may have the most.
    bool is_known = !has_finding(finder, KIND_BIT(STRAGGLER) | KIND_BIT(IMBALANCE));
    bool is_uneven = is_known && loads.busiest && loads.most_ns > UNEVEN_RATIO * loads.mean_ns;
    bool is_even = is_known && !is_uneven && finder->graph->unmatched_messages <= 0 &&
                   finder->graph->rank_count >= finder->graph->world_size;
    SCOPED_FREE char *busiest =
        is_uneven ? format_text(" Rank %d has the most work: %.3f ms of kernels a step, against a "
                                "mean of %.3f ms. The largest part of the difference is here.",
                                loads.busiest->rank, ms(loads.most_ns), ms(loads.mean_ns))
                  : format_text("%s", is_even ? " The stages have about equal work." : "");
    // A rank's sends and receives wait side by side, and beside its compute.
    double waited_ns = fmin(total.waited_ns, total_in(finder, ACTIVITY_BIT(COMMUNICATION)));
    add_at_place(
        finder,
        is_uneven ? place_of_extra_work(finder->graph, loads.busiest)
                  : place_of_longest_waits(finder->graph),
        gain_ns,
        (struct finding){
            .fix = fix,
            .evidence = format_text("Each pipeline stage waits %.3f ms a step on average at sends "
                                    "and receives whose transfers take %.3f ms.%s",
                                    ms(waited_ns), ms(total.transfer_ns), busiest),
            .advice = advice_for(is_uneven, is_even),
            .assumption = format_text("%sthe stages share the work evenly and never wait, which is "
                                      "the most that any fix can do",
                                      condition)});
    return true;
}

void find_pipeline_bubble(struct finder *finder)
{
    if (finder->graph->unmatched_messages <= 0) {
        add_bubble(finder);
        return;
    }
    struct fix all = {.kind = FIX_COMMUNICATION};
    struct fix others = {.kind = FIX_COMMUNICATION, .spares_messages = true};
    if (add_unmatched_waits(finder, gain_of(finder, all, 0) - gain_of(finder, others, 0)) ||
        add_bubble(finder))
        return;
    // Ranks that wait for a missing one can keep the step as it is, whatever the others gain.
    struct collective_row total = collective_total(finder->graph);
    add_unmatched_waits(finder, total_in(finder, ACTIVITY_BIT(COMMUNICATION)) - total.transfer_ns -
                                    total.waited_ns);
}
