#include "write/coverage.h"

void coverage_add(struct coverage *coverage, const struct attribution *attribution)
{
    SCOPED_TABLE(rows); // By this attribution's own ids.
    coverage->on_device |= attribution->profile->device_work_count > 0;
    ARRAY_EACH(launch, attribution->launches) {
        struct blame blame = blame_get(attribution->blames, launch->blame);
        uint32_t row = table_get(&rows, pair_key(blame.match, blame.reason));
        if (row == NONE) {
            uint32_t reason = pool_intern(&coverage->reasons,
                                          text_get(attribution->profile->symbols, blame.reason));
            row = table_get(&coverage->by_reason, pair_key(blame.match, reason));
            if (row == NONE) {
                row = (uint32_t)coverage->rows.count;
                ARRAY_PUSH(coverage->rows, (struct coverage_row){blame.match, reason, 0});
            }
            table_put(&coverage->by_reason, pair_key(blame.match, reason), row);
            table_put(&rows, pair_key(blame.match, blame.reason), row);
        }
        int64_t time_ns = launch_event(attribution, launch)->duration_ns;
        coverage->rows.items[row].time_ns += time_ns;
        coverage->total_ns += time_ns;
        coverage->launches++;
    }
}

static int compare_rows(const void *first, const void *second)
{
    const struct coverage_row *a = first, *b = second;
    return a->time_ns != b->time_ns ? COMPARE(b->time_ns, a->time_ns)
                                    : COMPARE(a->reason, b->reason);
}

static double percent(const struct coverage *coverage, int64_t time_ns)
{
    return coverage->total_ns ? 100.0 * (double)time_ns / (double)coverage->total_ns : 0;
}

void coverage_print(struct coverage *coverage, FILE *file)
{
    int64_t by_match[MATCH_COUNT] = {0};
    ARRAY_SORT(coverage->rows, compare_rows);
    ARRAY_EACH(row, coverage->rows)
        by_match[row->match] += row->time_ns;
    fprintf(file, "%jd %s, %.3f ms:", (intmax_t)coverage->launches,
            coverage->on_device ? "device events" : "CPU calls", (double)coverage->total_ns / 1e6);
    for (enum match match = 0; match < MATCH_COUNT; match++)
        fprintf(file, " %.1f%% %s%s", percent(coverage, by_match[match]), match_name(match),
                match + 1 < MATCH_COUNT ? "," : "\n");
    ARRAY_EACH(row, coverage->rows)
        if (row->match != MATCH_EXACT)
            fprintf(file, "%6.1f%% %s: %s\n", percent(coverage, row->time_ns),
                    match_name(row->match), pool_get(&coverage->reasons, row->reason).data);
}

void coverage_deinit(struct coverage *coverage)
{
    pool_deinit(&coverage->reasons);
    table_deinit(&coverage->by_reason);
    free(coverage->rows.items);
}
