#include "cli/commands.h"
#include "cli/console.h"
#include "cli/graph_input.h"
#include "cli/selection_options.h"
#include "write/text/collective_rows.h"

struct collectives_options {
    struct selection selection;
    uint32_t format;
};

static struct error *list_collectives(struct collectives_options *options, char *const *paths)
{
    SCOPED(graph_input_deinit) struct graph_input input = {0};
    TRY(graph_input_read(&input, &options->selection, paths));
    struct row_printer printer = {.file = stdout, .width = terminal_width()};
    rows_choose_format(&printer, options->format);
    collective_rows_print(&input.graph, &printer);
    if (input.graph.collectives.count)
        graph_input_print_ranks(&options->selection, &printer, "");
    return selection_outcome(&options->selection);
}

static const struct option_row option_rows[] = {
    {"format", "FORMAT", FORMAT_HELP, STORE(struct collectives_options, format),
     .words = ROW_FORMATS},
    {0},
};

static const struct option_group groups[] = {
    {.rows = option_rows},
    {step_filter_options, .offset = offsetof(struct collectives_options, selection),
     .heading = FILTER_HEADING},
    {input_options, .offset = offsetof(struct collectives_options, selection),
     .heading = INPUT_HEADING},
    {jobs_options, .offset = offsetof(struct collectives_options, selection)},
    {0},
};

static void collectives_options_deinit(struct collectives_options *options)
{
    selection_deinit(&options->selection);
}

static int command_collectives(int argc, char **argv)
{
    SCOPED(collectives_options_deinit) struct collectives_options options = {0};
    int status;
    char **paths = parse_options(&collectives_command, argc, argv, &options, &status);
    if (!paths)
        return status;
    if (!*paths)
        return usage_error("collectives",
                           "give the ranks' profiles, or the directory that has them");
    return conclude(list_collectives(&options, paths));
}

const struct command collectives_command = {
    .name = "collectives",
    .purpose = "divide each collective into transfer and waiting for other ranks",
    .introduction =
        "Example:\n"
        "  kblame collectives kblame-out\n"
        "\n"
        "Usage: kblame collectives INPUT... [OPTION]...\n"
        "Lists each collective by line and process group, with its transfer time, waiting\n"
        "time and bandwidth, and the rank that most often joins it last.\n",
    .groups = groups,
    .run = command_collectives,
};
