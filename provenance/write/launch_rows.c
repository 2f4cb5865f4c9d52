#include "write/launch_rows.h"

void launch_rows_begin(struct sheet *sheet)
{
    static const struct column columns[] = {
        {"pid", COLUMN_TEXT, USE_IN_DATA},        {"tid", COLUMN_TEXT, USE_IF_ROOM},
        {"ts_us", COLUMN_NUMBER, USE_IF_ROOM},    {"dur_us", COLUMN_NUMBER, USE_ALWAYS},
        {"kernel", COLUMN_KERNEL, USE_ALWAYS},    {"kind", COLUMN_TEXT, USE_IN_DATA},
        {"source", COLUMN_PATH, USE_ALWAYS},      {"sources", COLUMN_TEXT, USE_IN_DATA},
        {"module", COLUMN_PATH, USE_IF_ROOM},     {"phase", COLUMN_TEXT, USE_IF_ROOM},
        {"match", COLUMN_TEXT, USE_ALWAYS},       {"reason", COLUMN_TEXT, USE_IN_DATA},
        {"candidates", COLUMN_TEXT, USE_IN_DATA}, {"operator", COLUMN_TEXT, USE_IN_DATA},
        {"annotation", COLUMN_TEXT, USE_IN_DATA}, {"step", COLUMN_NUMBER, USE_IN_DATA},
        {"rank", COLUMN_NUMBER, USE_IN_DATA},     {"probability", COLUMN_NUMBER, USE_IN_DATA},
    };
    sheet->columns = columns;
    sheet->column_count = COUNT_OF(columns);
    sheet_begin(sheet);
}

static bool is_kept(const struct filter *filter, const struct attribution *attribution,
                    const struct launch *launch)
{
    if (!number_choice_has(&filter->steps, launch->step))
        return false;
    struct blame blame = blame_get(attribution->blames, launch->blame);
    struct shares shares = shares_get(attribution->blames, blame.shares);
    for (size_t i = 0; i < MAXIMUM(shares.count, (size_t)1); i++)
        if (filter_keeps_share(filter, attribution->profile->symbols,
                               launch_event(attribution, launch)->name, blame.phase,
                               shares.count ? shares.items[i] : (struct share){0}))
            return true;
    return false;
}

void launch_rows_add(struct sheet *sheet, const struct attribution *attribution,
                     const struct filter *filter)
{
    const struct profile *profile = attribution->profile;
    const struct symbols *symbols = profile->symbols;
    SCOPED_BUFFER(text);
    ARRAY_EACH(launch, attribution->launches) {
        const struct event *event = launch_event(attribution, launch);
        struct track track = profile_track(profile, event->track);
        struct blame blame = blame_get(attribution->blames, launch->blame);
        if (!is_kept(filter, attribution, launch))
            continue;
        struct share main = blame_main(attribution->blames, blame);
        sheet_add(sheet, text_get(symbols, track.pid));
        sheet_add(sheet, text_get(symbols, track.tid));
        sheet_add_time(sheet, event->start_ns);
        sheet_add_time(sheet, event->duration_ns);
        sheet_add(sheet, text_get(symbols, event->name));
        sheet_add(sheet, slice_of(launch_kind(event)));
        text.length = 0;
        frame_format(symbols, main.source, &text);
        sheet_add(sheet, buffer_slice(&text));
        text.length = 0;
        shares_format_sources(symbols, shares_get(attribution->blames, blame.shares), &text);
        sheet_add(sheet, buffer_slice(&text));
        sheet_add(sheet, text_get(symbols, main.module));
        sheet_add(sheet, slice_of(phase_name(blame.phase)));
        sheet_add(sheet, slice_of(match_name(blame.match)));
        sheet_add(sheet, text_get(symbols, blame.reason));
        sheet_add(sheet, text_get(symbols, blame.candidates));
        sheet_add(sheet, text_get(symbols, blame.operator_name));
        sheet_add(sheet, text_get(symbols, blame.annotation));
        sheet_add_if_known(sheet, launch->step);
        sheet_add_if_known(sheet, profile->rank);
        text.length = 0;
        if (launch->probability < 1)
            buffer_printf(&text, "%g", (double)launch->probability);
        sheet_add(sheet, text.length ? buffer_slice(&text) : slice_of("1"));
    }
}
