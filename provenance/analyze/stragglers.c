#include "analyze/stragglers.h"

#include <math.h>

/* Whether one rank's distance from the mean of the others is more than its steps vary. Any rank
 * could have been the one, so the test allows for their number. */
static bool is_beyond_noise(const struct report_table *table, const struct series *series,
                            double distance_ns)
{
    double members = (double)table->members.count;
    struct mean mean = series_mean(series, &(struct estimate){0}, table->periods);
    if (distance_ns <= 0 || mean.freedom <= 0 || mean.period_variance <= 0)
        return distance_ns > 0;
    double error_ns = sqrt(mean.period_variance / mean.periods * members / (members - 1));
    // Of two ranks, either one's distance is the other's.
    return distance_ns >
           student_quantile(mean.freedom * (members - 1), members > 2 ? members / 2 : 1) * error_ns;
}

double own_excess_ns(const struct report_table *table, struct spread spread)
{
    double members = (double)table->members.count;
    return members > 1
               ? ((double)spread.most_own * members - (double)spread.sum_own) / (members - 1)
               : 0;
}

/* Device work that only some ranks have is that of a pipeline stage, so only those are compared. */
static int straggler_of_stage(const struct report_table *table, const struct report_row *row,
                              struct spread spread)
{
    double members = (double)spread.members;
    double excess_ns = ((double)spread.most_own * members - (double)spread.sum_own) / (members - 1);
    return is_beyond_noise(table, &row->own_series, excess_ns) ? spread.rank_of_most_own : NO_RANK;
}

struct rank_comparison compare_ranks(const struct report_table *table, const struct report_row *row)
{
    struct spread spread = report_table_spread(table, row);
    int64_t members = MAXIMUM((int64_t)table->members.count, 1);
    bool in_all = spread.members == members;
    struct rank_comparison ranks = {.least = in_all ? spread.least : 0,
                                    .mean = spread.sum / members,
                                    .most = spread.most,
                                    .straggler = NO_RANK};
    if (members < 2)
        return ranks;
    if (!in_all && spread.members > 1 && 2 * report_row_idle_ns(row) < row->amount.value) {
        ranks.straggler = straggler_of_stage(table, row, spread);
        return ranks;
    }
    // A collective lasts until the last rank joins it, so that rank spends the least time there.
    int128 waited_ns =
        (spread.sum - spread.sum_own - spread.least_collective * members) / (members - 1);
    double excess_ns = own_excess_ns(table, spread);
    bool has_collectives = in_all && spread.least_collective;
    // Stages differ in their messages, so their waiting counts only where work explains it.
    if (table->has_messages) {
        has_collectives &= spread.rank_of_least_collective == spread.rank_of_most_own &&
                           is_beyond_noise(table, &row->own_series, excess_ns);
        waited_ns = MINIMUM(waited_ns, (int128)excess_ns);
    }
    if (has_collectives && 2 * (double)waited_ns >= excess_ns &&
        is_beyond_noise(table, &row->collective_series, (double)waited_ns)) {
        ranks.straggler = spread.rank_of_least_collective;
        ranks.waited_for_ns = waited_ns;
    } else if (is_beyond_noise(table, &row->own_series, excess_ns)) {
        ranks.straggler = spread.rank_of_most_own;
    }
    if (ranks.straggler != NO_RANK && ranks.straggler == spread.rank_of_most_own && excess_ns > 0)
        ranks.excess = (double)spread.most_own * (double)members / (double)spread.sum_own - 1;
    return ranks;
}
