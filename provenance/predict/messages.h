/* Matches each of a pipeline's send and receive kernels with its counterpart on the other rank. */
#ifndef KBLAME_PREDICT_MESSAGES_H
#define KBLAME_PREDICT_MESSAGES_H

#include "predict/job_graph.h"

/* Add a collective of two members for each pair, and make its nodes NODE_COLLECTIVE. `windows` has
 * a number for each rank, which it shares with the ranks that were profiled together with it. */
void join_messages(struct job_graph *graph, const uint32_t *windows);

/* The value for `graph->unmatched_messages`. It needs the graph's steps and their mean. */
double count_unmatched_messages(const struct job_graph *graph);

/* `graph` must be finished. */
void warn_of_unmatched_messages(const struct job_graph *graph, struct warnings *warnings);

#endif
