#include "write/groups.h"

#define UNATTRIBUTED "(unattributed)"
#define NO_MODULE "(no module)"

struct total {
    int64_t calls, time_ns;
};

static void add_to(struct groups *groups, struct slice name, struct slice code, struct total total)
{
    uint32_t id = pool_intern(&groups->texts, name), row = table_get(&groups->by_name, id);
    if (row == NONE) {
        row = (uint32_t)groups->rows.count;
        table_put(&groups->by_name, id, row);
        ARRAY_PUSH(groups->rows, (struct group){.name = id});
    }
    struct group *group = &groups->rows.items[row];
    if (!group->code)
        group->code = pool_intern(&groups->texts, code);
    group->calls += group->last_counted == groups->additions ? 0 : total.calls;
    group->last_counted = groups->additions;
    group->time_ns += total.time_ns;
    groups->total_ns += total.time_ns;
}

static void add_blame(struct groups *groups, const struct attribution *attribution, blame_id blame,
                      struct total total)
{
    const struct symbols *symbols = attribution->profile->symbols;
    struct shares shares =
        shares_get(attribution->blames, blame_get(attribution->blames, blame).shares);
    static const struct share unknown;
    if (!shares.count)
        shares = (struct shares){&unknown, 1};
    SCOPED_FREE int64_t *parts = allocate_zeroed(shares.count, sizeof(*parts));
    shares_divide(shares, total.time_ns, parts);
    SCOPED_BUFFER(name);
    for (size_t i = 0; i < shares.count; i++) {
        struct share share = shares.items[i];
        name.length = 0;
        if (groups->by == GROUP_BY_LINE)
            frame_format(symbols, share.source, &name);
        else
            buffer_add_slice(&name, text_get(symbols, share.module));
        if (!name.length)
            buffer_add_text(&name, share.source ? NO_MODULE : UNATTRIBUTED);
        add_to(groups, buffer_slice(&name),
               text_get(symbols, frame_get(symbols, share.source).text),
               (struct total){total.calls, parts[i]});
    }
}

void groups_add(struct groups *groups, const struct attribution *attribution)
{
    const struct symbols *symbols = attribution->profile->symbols;
    bool by_kernel = groups->by == GROUP_BY_KERNEL;
    size_t count = pool_size(by_kernel ? &symbols->texts : &attribution->blames->all);
    SCOPED_FREE struct total *totals = allocate_zeroed(count, sizeof(*totals));
    ARRAY_EACH(launch, attribution->launches) {
        const struct event *event = launch_event(attribution, launch);
        struct total *total = &totals[by_kernel ? event->name : launch->blame];
        total->calls++;
        total->time_ns += event->duration_ns;
    }
    for (uint32_t id = 0; id < count; id++) {
        groups->additions++;
        if (totals[id].calls && by_kernel)
            add_to(groups, text_get(symbols, id), slice_of(""), totals[id]);
        else if (totals[id].calls)
            add_blame(groups, attribution, id, totals[id]);
    }
}

static int compare_groups(const void *first, const void *second, void *texts)
{
    const struct group *a = first, *b = second;
    return a->time_ns != b->time_ns
               ? COMPARE(b->time_ns, a->time_ns)
               : strcmp(pool_get(texts, a->name).data, pool_get(texts, b->name).data);
}

void groups_print(struct groups *groups, size_t limit, struct sheet *sheet)
{
    static const char *const names[] = {"line", "module", "kernel"};
    const struct column columns[] = {
        {names[groups->by], groups->by == GROUP_BY_KERNEL ? COLUMN_TEXT : COLUMN_PATH, false},
        {"calls", COLUMN_NUMBER, false},
        {"time_us", COLUMN_NUMBER, false},
        {"share", COLUMN_NUMBER, false},
        {"code", COLUMN_TEXT, false},
    };
    if (groups->rows.count)
        qsort_r(groups->rows.items, groups->rows.count, sizeof(struct group), compare_groups,
                &groups->texts);
    sheet->columns = columns;
    sheet->column_count = COUNT_OF(columns) - (groups->by != GROUP_BY_LINE);
    sheet_begin(sheet);
    for (size_t i = 0; i < MINIMUM(limit, groups->rows.count); i++) {
        const struct group *group = &groups->rows.items[i];
        sheet_add(sheet, pool_get(&groups->texts, group->name));
        sheet_add_integer(sheet, group->calls);
        sheet_add_time(sheet, group->time_ns);
        sheet_add_share(sheet, group->time_ns, groups->total_ns);
        if (groups->by == GROUP_BY_LINE)
            sheet_add(sheet, pool_get(&groups->texts, group->code));
    }
    sheet_end(sheet);
    sheet->columns = NULL;
}

void groups_deinit(struct groups *groups)
{
    pool_deinit(&groups->texts);
    table_deinit(&groups->by_name);
    free(groups->rows.items);
}
