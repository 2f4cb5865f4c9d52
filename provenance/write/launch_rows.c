#include "write/launch_rows.h"

void launch_rows_begin(struct sheet *sheet)
{
    static const struct column columns[] = {
        {"pid", COLUMN_TEXT, true},        {"tid", COLUMN_TEXT, false},
        {"ts_us", COLUMN_NUMBER, false},   {"dur_us", COLUMN_NUMBER, false},
        {"kernel", COLUMN_TEXT, false},    {"kind", COLUMN_TEXT, true},
        {"source", COLUMN_PATH, false},    {"sources", COLUMN_TEXT, true},
        {"module", COLUMN_PATH, false},    {"phase", COLUMN_TEXT, false},
        {"match", COLUMN_TEXT, false},     {"reason", COLUMN_TEXT, true},
        {"candidates", COLUMN_TEXT, true}, {"operator", COLUMN_TEXT, true},
        {"annotation", COLUMN_TEXT, true}, {"step", COLUMN_NUMBER, true},
        {"rank", COLUMN_NUMBER, true},
    };
    sheet->columns = columns;
    sheet->column_count = COUNT_OF(columns);
    sheet_begin(sheet);
}

static void add_if_known(struct sheet *sheet, int32_t number)
{
    if (number < 0)
        sheet_add(sheet, slice_of(""));
    else
        sheet_add_integer(sheet, number);
}

void launch_rows_add(struct sheet *sheet, const struct attribution *attribution)
{
    const struct profile *profile = attribution->profile;
    const struct symbols *symbols = profile->symbols;
    SCOPED_BUFFER(text);
    ARRAY_EACH(launch, attribution->launches) {
        const struct event *event = launch_event(attribution, launch);
        struct track track = profile_track(profile, event->track);
        struct blame blame = blame_get(attribution->blames, launch->blame);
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
        add_if_known(sheet, launch->step);
        add_if_known(sheet, profile->rank);
    }
}
