#include "analyze/findings/straggler.h"

#include "analyze/findings/imbalance.h"
#include "analyze/findings/slow_steps.h"
#include "analyze/stragglers.h"

static double per_device_scale(const struct finder *finder)
{
    return finder->scale * (double)finder->evidence->wall.periods.count;
}

double straggler_gain_ns(const struct finder *finder)
{
    const struct report_table *wall = &finder->evidence->wall;
    struct rank_comparison ranks = compare_ranks(wall, report_table_whole(wall));
    double gain_ns = (double)ranks.waited_for_ns * per_device_scale(finder);
    bool is_found = report_table_has_spread(wall) && ranks.straggler != NO_RANK &&
                    is_large(finder, gain_ns, finding_threshold(FINDING_STRAGGLER));
    return is_found ? gain_ns : 0;
}

void find_straggler(struct finder *finder)
{
    const struct report_table *wall = &finder->evidence->wall;
    double gain_ns = straggler_gain_ns(finder), per_device = per_device_scale(finder);
    if (finder->job)
        add_stalling_ranks(finder);
    if (joins_ranks(finder))
        add_uneven_ranks(finder);
    if (joins_ranks(finder) || gain_ns <= 0)
        return;
    if (finder->graph && finder->graph->unmatched_messages > 0)
        return; // These ranks are different stages, and may all be waiting for a missing one.
    struct rank_comparison ranks = compare_ranks(wall, report_table_whole(wall));
    const struct report_row *late = NULL;
    double most_ns = 0;
    ARRAY_EACH(row, finder->rows) {
        struct spread spread = report_table_spread(wall, *row);
        if (spread.rank_of_most_own == ranks.straggler && own_excess_ns(wall, spread) > most_ns) {
            most_ns = own_excess_ns(wall, spread);
            late = *row;
        }
    }
    if (job_has_straggler(finder, report_table_text(wall, late ? late->name : 0), gain_ns))
        return;
    add_at(
        finder, wall, late, gain_ns,
        (struct finding){
            .evidence = format_text(
                "The others wait %.3f ms a step for rank %d at collectives. It takes %.3f ms "
                "longer than they do %s.",
                ms(gain_ns), ranks.straggler, ms(most_ns * per_device),
                late && is_named(finder, late) ? "here" : "in code that the profile does not show"),
            .advice =
                "Share this work evenly among the ranks, or check that rank's GPU and host."});
}
