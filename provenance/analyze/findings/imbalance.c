#include "analyze/findings/imbalance.h"

#include "analyze/findings/gains.h"
#include "analyze/stragglers.h"
#include "predict/collectives.h"
#include "predict/imbalance.h"

enum {
    MOST_CANDIDATES = 3,
    FEWEST_REPEATS = 5,
};

#define MOSTLY 0.75

bool joins_ranks(const struct finder *finder)
{
    ARRAY_EACH(collective, finder->evidence->graph.collectives)
        if (collective->member_count > 1)
            return true;
    return false;
}

bool job_has_straggler(const struct finder *finder, struct slice place, double gain_ns)
{
    ARRAY_EACH(other, finder->findings->list)
        if (other->kind == FINDING_STRAGGLER && finder->job &&
            (finder->window_step_ns - gain_ns / 2 > finder->job->usual_ns ||
             (place.length && slice_equals(other->place, place))))
            return true;
    return false;
}

/* One line is named if evening it out gains most of what evening out everything does. */
static struct fix best_fix(const struct finder *finder, double *gain_ns, uint32_t *worst_place)
{
    uint32_t places[MOST_CANDIDATES];
    size_t count = most_uneven_places(finder->graph, places, MOST_CANDIDATES);
    struct fix all = {.kind = FIX_IMBALANCE, .place = ANY_PLACE}, best = all;
    double all_ns = gain_of(finder, all, 0);
    *gain_ns = 0;
    *worst_place = count ? places[0] : NONE;
    for (size_t i = 0; i < count && *gain_ns < MOSTLY * all_ns; i++) {
        struct fix fix = {.kind = FIX_IMBALANCE, .place = places[i]};
        double ns = gain_of(finder, fix, 0);
        if (ns > *gain_ns) {
            *gain_ns = ns;
            *worst_place = places[i];
            best = fix;
        }
    }
    if (*gain_ns >= MOSTLY * all_ns)
        return best;
    *gain_ns = all_ns;
    return all;
}

static char *describe_slowest(const struct imbalance *imbalance, bool is_fixed, const char *where)
{
    const char *side = imbalance->is_hosts ? "host" : "device";
    if (is_fixed || imbalance->slowest_count == 1)
        return format_text("Rank %d takes %.3f ms longer than the others %s, on its %s.",
                           imbalance->rank, ms(imbalance->rank_ns), where, side);
    return format_text("The slowest rank changes from step to step: %u take turns, and rank %d has "
                       "%.0f%% of the delay. In each step it takes %.3f ms longer than the others "
                       "%s, on its %s.",
                       imbalance->slowest_count, imbalance->rank, 100 * imbalance->rank_part,
                       ms(imbalance->excess_ns), where, side);
}

static const char *advice_for(const struct imbalance *imbalance, bool is_fixed, bool is_spread)
{
    if (is_fixed && is_spread)
        return imbalance->is_hosts
                   ? "Check that rank's host: its CPU affinity and NUMA node, and other processes."
                   : "Check that rank's GPU for throttling (nvidia-smi -q -d PERFORMANCE), and "
                     "that its share of the work is not larger.";
    if (is_fixed)
        return "Share this work evenly among the ranks, or move it off the step's path.";
    return imbalance->is_hosts
               ? "Make the ranks stall in the same steps, or not at all: load ahead, and run "
                 "garbage collection at fixed steps."
               : "Give the ranks equal work in each step: pack or bucket the sequences by length, "
                 "or balance the experts.";
}

void add_uneven_ranks(struct finder *finder)
{
    const struct report_table *wall = &finder->evidence->wall;
    int usual_rank = compare_ranks(wall, report_table_whole(wall)).straggler;
    const struct job_graph *graph = finder->graph;
    struct collective_row total = collective_total(graph);
    // Only the ranks that are not last wait, which may be as few as half of them.
    if (!reaches_threshold(finder, 2 * total.waited_ns))
        return;
    double gain_ns;
    uint32_t place;
    struct fix fix = best_fix(finder, &gain_ns, &place);
    gain_ns = fmin(gain_ns, 2 * total.waited_ns);
    SCOPED(imbalance_deinit) struct imbalance imbalance = imbalance_at(graph, fix.place);
    bool stands_out = imbalance.outlier_part >= MOSTLY;
    // With two ranks none can stand out, but the same one can be late again and again.
    bool repeats =
        imbalance.slowest_count == 1 && graph->steps >= FEWEST_REPEATS * (double)graph->ranks.count;
    bool is_fixed = imbalance.rank != NO_RANK &&
                    (repeats || (imbalance.rank == usual_rank && 2 * imbalance.rank_part > 1) ||
                     (stands_out && imbalance.rank_part >= MOSTLY));
    struct slice name = place == NONE ? slice_of("") : job_place_name(graph, place);
    enum finding_kind kind = is_fixed || stands_out ? FINDING_STRAGGLER : FINDING_IMBALANCE;
    if (kind == finder->kind && imbalance.rank != NO_RANK && reaches_threshold(finder, gain_ns) &&
        !job_has_straggler(finder, name, gain_ns)) {
        bool is_spread = fix.place == ANY_PLACE;
        SCOPED_FREE char *slowest = describe_slowest(
            &imbalance, is_fixed,
            is_spread                      ? "over many lines, and most of all here"
            : slice_is(name, UNATTRIBUTED) ? "in code that the profile does not show"
                                           : "here");
        SCOPED_FREE char *last = format_text("; rank %d joins last in %.0f%% of them",
                                             total.last_rank, 100 * total.last_share);
        add_at_place(
            finder, place, gain_ns,
            (struct finding){
                .fix = fix,
                .evidence = format_text("The ranks wait %.3f ms a step at collectives whose "
                                        "transfers take %.3f ms%s. %s",
                                        ms(total.waited_ns), ms(total.transfer_ns),
                                        total.last_rank == imbalance.rank ? last : "", slowest),
                .advice = advice_for(&imbalance, is_fixed, is_spread),
                .assumption = format_text("no rank takes longer %sthan the median of its pipeline "
                                          "stage",
                                          is_spread ? "" : "here ")});
    }
}

void find_imbalance(struct finder *finder)
{
    if (joins_ranks(finder) && !has_finding(finder, KIND_BIT(STRAGGLER)))
        add_uneven_ranks(finder);
}
