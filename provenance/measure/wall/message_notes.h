/* Finds the sends and receives that each of NCCL's SendRecv kernels carries. PyTorch notes each
 * message on an operator, but batch_isend_irecv() launches its kernel after those have ended. */
#ifndef KBLAME_MEASURE_WALL_MESSAGE_NOTES_H
#define KBLAME_MEASURE_WALL_MESSAGE_NOTES_H

#include "link/execution.h"

/* All zeros is empty. */
struct message_notes {
    ARRAY(struct collective_note) notes; // A note has no route if its kernel serves several ranks.
    struct table of_kernel;              // From an event to its item in `notes`.
};

void message_notes_init(struct message_notes *messages, const struct execution *execution);
void message_notes_deinit(struct message_notes *messages);

#endif
