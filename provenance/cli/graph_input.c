#include "cli/graph_input.h"

#include "cli/console.h"
#include "cli/messages.h"
#include "predict/collect.h"
#include "predict/messages.h"
#include "predict/mixed_jobs.h"

static void add_summary(void *context, struct summary *summary)
{
    struct graph_input *input = context;
    job_graph_add(&input->graph, summary, input->filter);
    if (filter_keeps_all(input->filter))
        job_totals_add(&input->job, summary);
}

void graph_input_check_jobs(const struct job_graph *graph, char *const *paths)
{
    struct warnings warnings = {0};
    if (paths[0] && paths[1])
        warn_of_mixed_jobs(graph, &warnings);
    warn_of_unmatched_messages(graph, &warnings);
    print_warnings(&warnings);
}

struct error *graph_input_read(struct graph_input *input, struct selection *selection,
                               char *const *paths)
{
    input->filter = &selection->filter;
    input->graph.keeps_origins = true;
    selection->metric = REPORT_WALL;
    TRY(selection_add(selection, &terminal_ui, paths));
    TRY(selection_read(selection, (struct selection_visitor){.context = input,
                                                             .summary = add_summary,
                                                             .needs_all_metrics = true,
                                                             .needs_only_findings = true}));
    job_graph_finish(&input->graph);
    graph_input_check_jobs(&input->graph, paths);
    if (input->graph.steps > 0)
        return NULL;
    if (input->graph.measured_steps <= 0)
        return error_new("the filters keep no step; `kblame report --by step` lists them");
    return error_new("%s has no dependency graph of these steps: it is a sampled recording, lacks "
                     "its launch calls, is a summary from an earlier kblame, or the steps are not "
                     "among its last; take a profile with `kblame run --profile`",
                     *paths);
}

void graph_input_deinit(struct graph_input *input)
{
    job_graph_deinit(&input->graph);
    job_totals_deinit(&input->job);
}

void graph_input_print_ranks(const struct selection *selection, const struct row_printer *printer,
                             const char *more)
{
    SCOPED_FREE char *ranks = selection_describe_ranks(selection);
    if (ranks && printer->format == FORMAT_TABLE)
        print_wrapped(printer, "%s Waiting for the others counts as transfer.%s", ranks, more);
}
