#include "cli/commands.h"
#include "cli/console.h"
#include "cli/graph_input.h"
#include "cli/selection_options.h"
#include "write/text/prediction.h"

#define MOST_FACTOR 1e6

typedef ARRAY(struct fix) fix_array;

struct predict_options {
    struct selection selection;
    fix_array fixes;
    bool cuda_graphs;
    uint32_t format;
};

static bool is_line(struct slice text)
{
    struct slice path, number;
    uint32_t line;
    return slice_split_last(text, ":", &path, &number) && path.length &&
           slice_to_u32(number, &line);
}

static void add_line_fix(fix_array *fixes, struct slice line, double factor)
{
    slice_take_prefix(&line, "./");
    ARRAY_PUSH(*fixes, (struct fix){.kind = FIX_LINE, .line = line, .factor = factor});
}

static struct error *take_speed_up(const struct option_row *option, const char *value, void *field)
{
    struct slice line, number;
    if (!slice_split_last(slice_of(value), "=", &line, &number) || !is_line(line))
        return bad_value(option->name, "PATH:LINE=FACTOR, such as model.py:20=2", value);
    char *end;
    double factor = strtod(number.data, &end);
    if (*end || !(factor >= 1 / MOST_FACTOR && factor <= MOST_FACTOR))
        return bad_value(option->name, "a factor from 0.000001 to 1000000 after its =", value);
    add_line_fix(field, line, 1 / factor);
    return NULL;
}

static struct error *take_without(const struct option_row *option, const char *value, void *field)
{
    if (!is_line(slice_of(value)))
        return bad_value(option->name, "PATH:LINE, such as train.py:30", value);
    add_line_fix(field, slice_of(value), 0);
    return NULL;
}

/* A line that is misspelt would otherwise look like one that costs nothing. */
static struct error *check_line(const struct job_graph *graph, struct slice line)
{
    bool has_functions = false;
    for (uint32_t i = 0; i < job_label_count(graph); i++) {
        const struct job_label *label = job_label(graph, i);
        if (graph->totals[i].count > 0 && line_part(graph, label, line) > 0)
            return NULL;
        has_functions |= graph->places.items[label->place].is_whole_function;
    }
    return error_new("the steps spend no time at %.*s; `kblame report --metric critical` lists "
                     "the lines that count%s",
                     SLICE_ARGS(line),
                     has_functions ? ", which in this profile are the first lines of functions"
                                   : "");
}

static struct error *predict(struct predict_options *options, char *const *paths)
{
    SCOPED(graph_input_deinit) struct graph_input input = {0};
    TRY(graph_input_read(&input, &options->selection, paths));
    ARRAY_EACH(fix, options->fixes)
        TRY(check_line(&input.graph, fix->line));
    if (options->cuda_graphs && input.graph.on_cpu)
        return error_new("--cuda-graphs needs a profile with GPU events, and these are of a CPU");
    if (options->cuda_graphs)
        ARRAY_PUSH(options->fixes, (struct fix){.kind = FIX_CUDA_GRAPHS});
    struct row_printer printer = {.file = stdout, .width = terminal_width()};
    rows_choose_format(&printer, options->format);
    prediction_print(&input.graph, &input.job, options->fixes.items, options->fixes.count,
                     &printer);
    graph_input_print_ranks(
        &options->selection, &printer,
        " Their own work is unknown, and may keep the step longer than predicted.");
    return selection_outcome(&options->selection);
}

static const struct option_row option_rows[] = {
    {"speed-up", "PATH:LINE=FACTOR",
     "divide the line's host time and GPU work, backward included, by FACTOR",
     CONVERT(struct predict_options, fixes, take_speed_up)},
    {"without", "PATH:LINE", "remove the line's host time, GPU work and waits",
     CONVERT(struct predict_options, fixes, take_without)},
    {"cuda-graphs", NULL, "remove the launches, and the host's gaps of under 1 ms",
     STORE(struct predict_options, cuda_graphs)},
    {"format", "FORMAT", FORMAT_HELP, STORE(struct predict_options, format), .words = ROW_FORMATS},
    {0},
};

static const struct option_group groups[] = {
    {.rows = option_rows},
    {step_filter_options, .offset = offsetof(struct predict_options, selection),
     .heading = FILTER_HEADING},
    {input_options, .offset = offsetof(struct predict_options, selection),
     .heading = INPUT_HEADING},
    {jobs_options, .offset = offsetof(struct predict_options, selection)},
    {0},
};

static void predict_options_deinit(struct predict_options *options)
{
    selection_deinit(&options->selection);
    free(options->fixes.items);
}

static int command_predict(int argc, char **argv)
{
    SCOPED(predict_options_deinit) struct predict_options options = {0};
    int status;
    char **paths = parse_options(&predict_command, argc, argv, &options, &status);
    if (!paths)
        return status;
    if (!*paths)
        return usage_error("predict", "give a profile, or the directory that `kblame run` wrote");
    return conclude(predict(&options, paths));
}

const struct command predict_command = {
    .name = "predict",
    .purpose = "predict the step time after a change, before you make it",
    .introduction =
        "Example:\n"
        "  kblame predict kblame-out --speed-up model.py:20=2 --without train.py:30\n"
        "\n"
        "Usage: kblame predict INPUT... [OPTION]...\n"
        "Predicts the step time with lines faster or gone, and names the next bottleneck.\n"
        "The changes combine. A line includes what it calls. PATH may be just the end of\n"
        "a path, such as model.py.\n",
    .groups = groups,
    .run = command_predict,
};
