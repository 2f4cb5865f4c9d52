/* Reads the inputs of the commands that need only the job's dependency graph. */
#ifndef KBLAME_CLI_GRAPH_INPUT_H
#define KBLAME_CLI_GRAPH_INPUT_H

#include "account/job_totals.h"
#include "pipeline/selection.h"
#include "predict/job_graph.h"
#include "write/text/row_printer.h"

/* All zeros is empty. */
struct graph_input {
    const struct filter *filter;
    struct job_graph graph;
    struct job_totals job; // Empty if a filter chooses steps.
};

/* Fails if no input has a graph of the chosen steps. */
MUST_USE struct error *graph_input_read(struct graph_input *input, struct selection *selection,
                                        char *const *paths);
void graph_input_deinit(struct graph_input *input);

/* End a table by saying that ranks are missing, and then `more`, if some are. */
void graph_input_print_ranks(const struct selection *selection, const struct row_printer *printer,
                             const char *more);

/* Warn if several `paths` hold unrelated jobs. A single folder is checked as it is read. */
void graph_input_check_jobs(const struct job_graph *graph, char *const *paths);

#endif
