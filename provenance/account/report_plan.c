#include "account/report_plan.h"

#include "account/compile_event_totals.h"
#include "account/summarize.h"
#include "account/uncompiled.h"
#include "conventions/devices.h"
#include "conventions/layers.h"
#include "conventions/operators.h"
#include "model/credentials.h"
#include "model/excerpt.h"

static uint32_t find_row(struct report_plan *plan, struct slice name, struct slice kernel)
{
    struct report_table *table = plan->table;
    struct report_row key = {.name = pool_intern(&table->texts, name),
                             .kernel = pool_intern(&table->texts, kernel)};
    uint32_t row = table_get(&table->by_name, pair_key(key.name, key.kernel));
    if (row == NONE) {
        row = (uint32_t)table->rows.count;
        table_put(&table->by_name, pair_key(key.name, key.kernel), row);
        ARRAY_PUSH(table->rows, key);
    }
    return row;
}

static uint32_t named_row(struct report_plan *plan, struct slice name)
{
    return find_row(plan, name, slice_of(""));
}

uint32_t report_plan_numbered_row(struct report_plan *plan, int32_t number)
{
    plan->name.length = 0;
    if (number < 0)
        buffer_add_text(&plan->name, plan->table->by == GROUP_BY_STEP ? "(no step)" : "(no rank)");
    else
        buffer_add_integer(&plan->name, number);
    uint32_t row = named_row(plan, buffer_slice(&plan->name));
    plan->table->rows.items[row].number = number;
    return row;
}

/* Where profiles disagree on a text, the choice must not depend on which came first. */
static void offer_text(struct report_table *table, uint32_t *kept, struct slice text)
{
    uint32_t offered = pool_intern(&table->texts, text);
    if (offered && (!*kept || strcmp(report_table_text(table, offered).data,
                                     report_table_text(table, *kept).data) < 0))
        *kept = offered;
}

/* Summaries of different ranks may hold different excerpts of one file. */
static void offer_source(struct report_table *table, uint32_t path, struct slice text)
{
    uint32_t kept = table_get(&table->source_files, path);
    kept = kept == NONE ? 0 : kept;
    if (kept && slice_equals(report_table_text(table, kept), text))
        return;
    SCOPED_BUFFER(both);
    if (excerpts_merge(report_table_text(table, kept), text, &both))
        kept = pool_intern(&table->texts, buffer_slice(&both));
    else
        offer_text(table, &kept, text);
    table_put(&table->source_files, path, kept);
}

static void describe_line(struct report_plan *plan, struct source_location *location, frame_id id)
{
    struct report_table *table = plan->table;
    const struct symbols *symbols = plan->summary->symbols;
    struct frame frame = frame_get(symbols, id);
    bool whole_function = summary_is_whole_function(plan->summary, id);
    location->whole_function = whole_function && (location->whole_function || !location->file);
    location->file = pool_intern(&table->texts, text_get(symbols, frame.file));
    location->line = frame.line;
    offer_text(table, &location->function, text_get(symbols, frame.function));
    offer_text(table, &location->code, text_get(symbols, frame.text));
    text_id source = table_get(plan->summary->source_files, frame.file);
    if (source == NONE)
        return;
    if (!frame.text && !whole_function)
        offer_text(
            table, &location->code,
            redact_credentials(source_line(text_get(symbols, source), frame.line), &plan->name));
    if (table_put(&plan->offered_files, frame.file, 0) == NONE)
        offer_source(table, location->file, text_get(symbols, source));
}

static uint32_t line_row(struct report_plan *plan, frame_id frame, struct slice kernel)
{
    plan->name.length = 0;
    frame_format(plan->summary->symbols, frame, &plan->name);
    return find_row(plan, plan->name.length ? buffer_slice(&plan->name) : slice_of(UNATTRIBUTED),
                    kernel);
}

static uint32_t described_line_row(struct report_plan *plan, frame_id frame)
{
    uint32_t row = table_get(&plan->line_rows, frame);
    if (row == NONE) {
        row = line_row(plan, frame, slice_of(""));
        table_put(&plan->line_rows, frame, row);
        describe_line(plan, &plan->table->rows.items[row].location, frame);
    }
    return row;
}

static uint32_t place_row(struct report_plan *plan, struct share share)
{
    uint32_t row = described_line_row(plan, share.source);
    struct report_row *sums = &plan->table->rows.items[row];
    frame_id frame =
        sums->has_several_callers ? 0 : share_own_caller(plan->summary->symbols, share);
    if (!frame)
        return row;
    plan->name.length = 0;
    frame_format(plan->summary->symbols, frame, &plan->name);
    uint32_t caller = pool_intern(&plan->table->texts, buffer_slice(&plan->name));
    sums->has_several_callers = sums->caller && sums->caller != caller;
    sums->caller = sums->has_several_callers ? 0 : caller;
    return row;
}

/* NONE by step. */
static uint32_t share_row(struct report_plan *plan, struct summary_key key, struct share share)
{
    const struct report_table *table = plan->table;
    if (table->by == GROUP_BY_STEP)
        return NONE;
    if (table->by == GROUP_BY_RANK)
        return report_plan_numbered_row(plan, plan->summary->rank);
    struct row_name name = row_name(plan->summary, table->metric, table->by, key, share);
    if (name.line && table->by == GROUP_BY_LINE_KERNEL)
        return line_row(plan, name.line, text_get(plan->summary->symbols, key.kernel));
    if (name.line)
        return table->by == GROUP_BY_PLACE ? place_row(plan, share)
                                           : described_line_row(plan, name.line);
    if (!table->fold || (table->by != GROUP_BY_MODULE && table->by != GROUP_BY_SUBTREE))
        return named_row(plan, name.text);
    plan->name.length = 0;
    add_folded_path(&plan->name, name.text);
    return named_row(plan, buffer_slice(&plan->name));
}

/* Return a key plan's `uncompiled`. An eager operator has only one share. */
static uint32_t find_uncompiled(struct report_plan *plan, struct summary_key key,
                                struct shares shares)
{
    struct report_table *table = plan->table;
    const struct symbols *symbols = plan->summary->symbols;
    if (key.inefficiency != INEFFICIENCY_UNFUSED || !plan->limits.count)
        return 0;
    const struct compile_event *limit = uncompiled_around(symbols, plan->limits, shares.items[0]);
    if (!limit)
        return 0;
    plan->name.length = 0;
    compile_event_name_subject(symbols, limit, &plan->name);
    uint32_t subject = pool_intern(&table->texts, buffer_slice(&plan->name));
    for (uint32_t i = 0; i < table->uncompiled.count; i++)
        if (table->uncompiled.items[i].subject == subject)
            return i + 1;
    ARRAY_PUSH(table->uncompiled, (struct uncompiled_function){.subject = subject});
    return (uint32_t)table->uncompiled.count;
}

static void plan_key(struct report_plan *plan, struct summary_key key)
{
    const struct summary *summary = plan->summary;
    struct report_table *table = plan->table;
    struct blame blame = blame_get(summary->blames, key.blame);
    struct shares shares = summary_shares(summary, key);
    uint32_t first = (uint32_t)plan->targets.count;
    for (uint32_t i = 0; i < shares.count; i++) {
        if (!filter_keeps_share(table->filter, summary->symbols, key.kernel, blame.phase,
                                shares.items[i]))
            continue;
        uint32_t row = share_row(plan, key, shares.items[i]);
        ARRAY_PUSH(plan->targets, (struct row_target){WHOLE, i});
        ARRAY_PUSH(plan->targets, (struct row_target){row, i});
        if (table->by != GROUP_BY_SUBTREE)
            continue;
        struct slice path = report_table_text(table, table->rows.items[row].name);
        while (slice_split_last(path, ".", &path, NULL) && path.length)
            ARRAY_PUSH(plan->targets, (struct row_target){named_row(plan, path), i});
    }
    table->has_messages |= key.activity == ACTIVITY_COMMUNICATION &&
                           is_send_receive(text_get(summary->symbols, key.kernel));
    ARRAY_PUSH(plan->keys,
               (struct key_plan){
                   .targets = {first, (uint32_t)plan->targets.count - first},
                   .shares = shares,
                   .parts = {.phase = blame.phase,
                             .kind = metric_of(table->metric)->is_peak ? (uint32_t)key.live_kind
                                                                       : key.activity,
                             .is_exact = blame.match == MATCH_EXACT,
                             .is_recomputed = blame.is_recomputed},
                   .division = shares.count > 1 ? division_method(summary->symbols, blame, shares)
                                                : UNDIVIDED,
                   .collective = key.activity == ACTIVITY_COMMUNICATION,
                   .uncompiled = find_uncompiled(plan, key, shares)});
    plan->most_shares = MAXIMUM(plan->most_shares, shares.count);
}

static void plan_keys(struct report_plan *plan)
{
    const struct summary *summary = plan->summary;
    SCOPED_FREE bool *is_used = allocate_zeroed(summary->keys.count, sizeof(*is_used));
    ARRAY_EACH(values, summary->values) {
        if (!values_have(summary, values, plan->table->metric))
            continue;
        is_used[values->key] = true;
        plan->sampled |= values_as_counted(plan->table, *values).sample != NONE;
        plan->has_steps |= values->step != NO_STEP;
    }
    for (size_t i = 0; i < summary->keys.count; i++) {
        struct summary_key key = summary->keys.items[i];
        if (is_used[i] && !(plan->table->without_recorder && key.activity == ACTIVITY_RECORDER))
            plan_key(plan, key);
        else
            ARRAY_PUSH(plan->keys, (struct key_plan){0});
    }
}

static void name_devices(struct report_plan *plan)
{
    struct report_table *table = plan->table;
    const struct summary *summary = plan->summary;
    for (uint32_t kind = 0; kind < summary->devices.count; kind++) {
        plan->name.length = 0;
        device_describe(summary->symbols, summary->devices.items[kind], &plan->name);
        struct slice name = buffer_slice(&plan->name);
        table->has_several_devices |=
            table->device_name && name.length &&
            !slice_equals(name, report_table_text(table, table->device_name));
        offer_text(table, &table->device_name, name);
        if (summary->limits[kind].bytes <= 0)
            offer_text(table, &table->unknown_device, name);
    }
}

void report_plan_init(struct report_plan *plan, struct report_table *table,
                      const struct summary *summary)
{
    *plan = (struct report_plan){.table = table, .summary = summary};
    if (!table->rows.count)
        ARRAY_PUSH(table->rows, (struct report_row){0});
    name_devices(plan);
    table->has_jax |= summary->is_jax;
    if (table->by == GROUP_BY_PLACE && metric_of(table->metric)->has_rates)
        ARRAY_EACH(event, summary->compile_events)
            if (event->kind == COMPILE_EVENT_RECOMPILE_LIMIT)
                ARRAY_PUSH(plan->limits, *event);
    plan_keys(plan);
}

void report_plan_deinit(struct report_plan *plan)
{
    free(plan->limits.items);
    free(plan->keys.items);
    free(plan->targets.items);
    table_deinit(&plan->line_rows);
    buffer_deinit(&plan->name);
    table_deinit(&plan->offered_files);
}
