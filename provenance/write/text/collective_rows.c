#include "write/text/collective_rows.h"

#include "predict/collectives.h"

static void add_decimal(struct row_printer *printer, bool is_known, int decimals, double number)
{
    SCOPED_FREE char *text = format_text("%.*f", decimals, number);
    rows_add(printer, slice_of(is_known ? text : ""));
}

static void add_row(const struct job_graph *graph, const struct collective_row *row,
                    struct row_printer *printer)
{
    rows_add(printer, job_place_name(graph, row->place));
    rows_add(printer, job_text(graph, row->name));
    add_decimal(printer, true, row->calls == round(row->calls) ? 0 : 2, row->calls);
    rows_add_duration(printer, round_to_int128(row->transfer_ns));
    if (row->ranks > 1)
        rows_add_duration(printer, round_to_int128(row->waited_ns));
    else
        rows_add(printer, slice_of(""));
    rows_add_if_known(printer, row->last_rank);
    if (row->last_rank == NO_RANK)
        rows_add(printer, slice_of(""));
    else
        rows_add_share(printer, round_to_int128(row->last_share * 1e6), 1000000);
    add_decimal(printer, row->timed_ns > 0, 2, row->bytes / fmax(row->timed_ns, 1));
    rows_add(printer, job_text(graph, row->group));
    rows_add_integer(printer, row->ranks);
    add_decimal(printer, row->bytes > 0, 0, row->bytes);
}

static bool has_activity(const struct job_label *label, unsigned activity)
{
    return label->activity == activity;
}

static void print_why_empty(const struct job_graph *graph, const struct row_printer *printer)
{
    SCOPED(place_sums_deinit)
    struct place_sums sends = job_sum_places(graph, has_activity, ACTIVITY_COMMUNICATION);
    if (sends.count > 0)
        print_wrapped(printer,
                      "There are no collectives to list: all %.3f ms of communication a step are "
                      "in send and receive kernels, as of all_to_all or a pipeline. To match one, "
                      "kblame needs both ranks' profiles, with PyTorch's notes of the peer. "
                      "`kblame report --by kernel` lists them.",
                      sends.ns / 1e6);
    else
        print_wrapped(printer, "The steps have no collectives, and no other communication.");
}

void collective_rows_print(const struct job_graph *graph, struct row_printer *printer)
{
    static const struct column columns[] = {
        {"source", COLUMN_PATH, USE_ALWAYS},        {"collective", COLUMN_KERNEL, USE_ALWAYS},
        {"calls", COLUMN_NUMBER, USE_IF_ROOM},      {"transfer_us", COLUMN_NUMBER, USE_ALWAYS},
        {"wait_us", COLUMN_NUMBER, USE_ALWAYS},     {"last_rank", COLUMN_NUMBER, USE_ALWAYS},
        {"last_share", COLUMN_NUMBER, USE_IF_ROOM}, {"gb_per_s", COLUMN_NUMBER, USE_IF_ROOM},
        {"group", COLUMN_TEXT, USE_IF_ROOM},        {"ranks", COLUMN_NUMBER, USE_IF_ROOM},
        {"bytes", COLUMN_NUMBER, USE_IF_ROOM},
    };
    if (printer->format == FORMAT_TABLE && !graph->collectives.count) {
        print_why_empty(graph, printer);
        return;
    }
    printer->columns = columns;
    printer->column_count = COUNT_OF(columns);
    collective_row_array rows = collective_rows(graph);
    rows_begin(printer);
    ARRAY_EACH(row, rows)
        add_row(graph, row, printer);
    rows_end(printer);
    free(rows.items);
    if (printer->format == FORMAT_TABLE)
        print_wrapped(printer, "Amounts are per step and rank. A transfer is the shortest time "
                               "that any rank spent in the call.");
}
