/* A pipeline's host goes on launching while a send or a receive waits for the other rank. So does a
 * prediction: each stream keeps the nodes that cannot run yet, and their ends are NAN meanwhile. */
#ifndef KBLAME_PREDICT_BACKLOG_H
#define KBLAME_PREDICT_BACKLOG_H

#include "predict/runner.h"

/* Give a backlog to each runner that exchanges messages. */
void backlogs_init(struct simulation *simulation);
void backlogs_deinit(struct simulation *simulation);

/* These take a runner that has a backlog. */
bool backlog_is_empty(const struct runner *runner);
/* Whether the runner's next node needs a time that is not known yet. */
bool backlog_blocks(const struct simulation *simulation, const struct runner *runner);
/* Take the runner's next node, unless it is the host's or a true collective. */
bool backlog_take(struct simulation *simulation, struct runner *runner, double factor);
/* Run all that can run. */
void backlog_run(struct simulation *simulation, struct runner *runner);

/* For ranks that wait in a circle: end waiting messages after their recorded time. Returns whether
 * there were any. */
bool release_messages(struct simulation *simulation);

#endif
