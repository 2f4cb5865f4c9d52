/* The closing summary: the share of time per match, and the reasons for what is not exact. */
#ifndef KBLAME_WRITE_COVERAGE_H
#define KBLAME_WRITE_COVERAGE_H

#include <stdio.h>

#include "model/summary.h"

struct coverage_row {
    enum match match;
    uint32_t reason; // In `reasons`.
    int64_t time_ns;
};

/* All zeros is empty. Where launches were sampled, the amounts are estimates. */
struct coverage {
    struct pool reasons;
    struct table by_reason;
    ARRAY(struct coverage_row) rows;
    int64_t launches, total_ns;
    bool on_device, sampled;
    size_t width; // That the printed lines must fit; 0 for any.
};

void coverage_add(struct coverage *coverage, const struct attribution *attribution);
void coverage_add_summary(struct coverage *coverage, const struct summary *summary);
void coverage_print(struct coverage *coverage, FILE *file);
void coverage_deinit(struct coverage *coverage);

#endif
