/* One metric added up by line, module or another grouping, over any number of summaries. It takes
 * 32 bytes for each row of each rank, and its contents do not depend on the summaries' order. */
#ifndef KBLAME_ACCOUNT_REPORT_TABLE_H
#define KBLAME_ACCOUNT_REPORT_TABLE_H

#include "account/efficiency.h"
#include "account/filter.h"
#include "account/key_totals.h"
#include "account/peaks.h"
#include "account/row_names.h"
#include "account/statistics.h"
#include "model/division.h"

enum {
    WHOLE = 0 // The row that holds the total.
};

/* Texts are in the table's pool. */
struct source_location {
    uint32_t file, function, code;
    uint32_t line;
    bool whole_function;
};

struct report_row {
    uint32_t name, kernel;           // `kernel` only by line and kernel.
    int32_t number;                  // By step or rank; negative for the amount that has none.
    struct source_location location; // By line.
    /* By place, if that is in an installed package: the user's own "path:line" that leads there,
     * unless several do. */
    uint32_t caller;
    bool has_several_callers;
    struct estimate calls;  // In CALL_PARTS.
    struct estimate amount; // In the metric's unit.
    int64_t samples;
    // Parts of `amount`:
    int128 by_phase[PHASE_OPTIMIZER + 1];
    int128 exact, recomputed;
    union {
        int128 activity_ns[ACTIVITY_COUNT]; // Of a time.
        int128 held_bytes[LIVE_KIND_COUNT]; // Of a peak.
    };
    struct efficiency efficiency;
    int128 recomputed_flop_ns; // A part of `efficiency.flop_ns`.
    int128 busy_ns;            // By step or rank, and for the whole.
    struct series series;
    struct series own_series, collective_series;
};

struct member_amount {
    int128 all, own; // The latter outside collectives.
};

/* What one rank, or one profile that has none, gave each row in all its periods. */
struct member {
    int rank;
    int64_t periods;
    ARRAY(struct member_amount) rows;
};

/* Which of a row's parts a key's amount goes to. */
struct row_parts {
    enum phase phase;
    uint32_t kind; // An enum activity or, for a peak, an enum live_bytes_kind.
    bool is_exact, is_recomputed;
};

struct peak_entry {
    uint32_t row;
    struct row_parts parts;
    int128 calls, amount;
};

/* What a process's highest peak so far has added, so that a higher one can take its place. */
struct peak_record {
    uint32_t member; // NONE if it added nothing.
    ARRAY(struct peak_entry) entries;
    int128 peak_bytes;
    struct memory_facts facts;
    uint32_t temporary_place; // The "path:line" of `facts.temporary_source`, in the table's pool.
};

/* The unfused operators inside one function that has reached torch.compile's recompile limit. */
struct uncompiled_function {
    uint32_t subject; // As compile_event_name_subject() gives it.
    int128 unfused_ns;
};

/* What a row owes to the fused kernels that it has only a part of. */
struct division_doubt {
    double kernels[DIVISION_METHOD_COUNT]; // Those kernels' whole amounts.
    double variance;                       // Of the row's amount, from sampling inside them.
};

/* Set the fields up to `filter` and leave the rest zero. */
struct report_table {
    enum report_metric metric;
    enum grouping by;
    bool fold;             // Layers that differ only in their number are one.
    bool without_recorder; // Its cost is left out of wall time.
    bool only_fullest;     // Of a peak, only the process that has the highest counts.
    bool keeps_doubts;
    const struct filter *filter;
    struct pool texts;
    struct table by_name, ranks; // The latter to `members`.
    ARRAY(struct member) members;
    struct table source_files; // By line: from a path to the file's recorded text.
    ARRAY(struct report_row) rows;
    ARRAY(struct division_doubt) doubts;   // One per row, with `keeps_doubts`.
    int128 divided[DIVISION_METHOD_COUNT]; // Parts of the whole; UNDIVIDED stays 0.
    struct periods periods;
    int64_t stepped_profiles;
    struct peaks peaks;
    ARRAY(struct peak_record) peak_records; // One for each of `peaks`.
    /* By place, with rates. The rows' avoidable time leaves this time out. */
    ARRAY(struct uncompiled_function) uncompiled;
    uint32_t device_name, device_count;
    uint32_t unknown_device; // The name of one whose limits are unknown.
    bool sampled, on_cpu, has_several_devices, has_jax;
    bool has_messages; // Some communication is in send and receive kernels.
};

/* Defined in report_sums.c. */
void report_table_add(struct report_table *table, const struct summary *summary);
void report_table_deinit(struct report_table *table);

static inline void report_row_add(struct report_row *row, struct row_parts parts, int128 calls,
                                  int128 amount)
{
    row->calls.value += calls;
    row->amount.value += amount;
    row->by_phase[parts.phase] += amount;
    row->activity_ns[parts.kind] += amount; // Or `held_bytes`, which is in the same place.
    if (parts.is_exact)
        row->exact += amount;
    if (parts.is_recomputed)
        row->recomputed += amount;
}

static inline int128 report_row_idle_ns(const struct report_row *row)
{
    int128 idle_ns = 0;
    for (enum activity activity = FIRST_IDLE_ACTIVITY; activity < ACTIVITY_COUNT; activity++)
        idle_ns += row->activity_ns[activity];
    return idle_ns;
}

/* Both give a row of all zeros where there is none. */
const struct report_row *report_table_whole(const struct report_table *table);
const struct report_row *report_table_find(const struct report_table *table, struct slice name);

struct spread report_table_spread(const struct report_table *table, const struct report_row *row);

/* Of a peak: the sums over the processes of `rank`, or over all if that is NO_RANK. The large
 * temporaries are left out. */
struct memory_facts report_table_reserved(const struct report_table *table, int rank);

typedef ARRAY(const struct report_row *) row_list;

/* Steps and ranks in their order, other rows the costliest first. The caller frees `items`. */
row_list report_table_sorted(const struct report_table *table);
/* `compare` gets pointers to two of the list's items, and `table`. */
void row_list_sort(row_list list, int (*compare)(const void *, const void *, void *),
                   const struct report_table *table);

/* Append the place's code for a person: one line of it, or else which function it is in. */
void source_location_describe(const struct report_table *table, struct source_location location,
                              struct buffer *out);

static inline struct slice report_table_text(const struct report_table *table, uint32_t text)
{
    return pool_get(&table->texts, text);
}

/* Whether the periods are steps. If no profile has any, they are whole profiles. */
static inline bool report_table_has_steps(const struct report_table *table)
{
    return table->stepped_profiles && table->stepped_profiles == table->periods.profiles;
}

/* Steps cannot be compared with whole profiles. */
static inline bool report_table_mixes_periods(const struct report_table *table)
{
    return table->stepped_profiles && !report_table_has_steps(table);
}

static inline bool report_table_has_spread(const struct report_table *table)
{
    return table->periods.ranks > 1 && !report_table_mixes_periods(table);
}

static inline bool report_table_is_mostly_unattributed(const struct report_table *table)
{
    return report_table_find(table, slice_of(UNATTRIBUTED))->amount.value >
           report_table_whole(table)->amount.value / 2;
}

/* It is measured for whole steps, and only where every launch was seen. */
static inline bool report_table_has_busy_time(const struct report_table *table)
{
    const struct metric_info *metric = metric_of(table->metric);
    return metric->amount == METRIC_TIME && !metric->has_rates && !table->on_cpu &&
           !table->sampled && filter_keeps_all_work(table->filter);
}

#endif
