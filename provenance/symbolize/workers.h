/* Forked copies of this process that do jobs in parallel. One that crashes or spins costs only
 * its job. */
#ifndef KBLAME_SYMBOLIZE_WORKERS_H
#define KBLAME_SYMBOLIZE_WORKERS_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    WORKER_LIMIT = 8
};

/* Runs in a worker, which is replaced after a failure. */
typedef struct error *worker_function(void *context, uint64_t job, struct buffer *result);

struct job {
    uint64_t number;
    struct buffer result;
    struct error *error; // Gives only the cause.
};

/* Gets each job as it ends, and takes over its result and error. */
typedef void job_receiver(void *context, struct job job);

struct worker {
    pid_t pid; // 0 until needed.
    int socket;
    bool busy;
    uint64_t job;
};

/* Set the first two and zero the rest. Workers see `context` as it was when they started. */
struct workers {
    worker_function *function;
    void *context;
    struct worker pool[WORKER_LIMIT];
};

/* Jobs start in the order given. */
void workers_run(struct workers *workers, const uint64_t *jobs, size_t count,
                 job_receiver *receiver, void *receiver_context);
void workers_stop(struct workers *workers);

#endif
