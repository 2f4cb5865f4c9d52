/* Finds the process group and the message size of a collective's kernel. */
#ifndef KBLAME_MEASURE_WALL_COLLECTIVE_NOTES_H
#define KBLAME_MEASURE_WALL_COLLECTIVE_NOTES_H

#include "measure/wall/context.h"
#include "measure/wall/message_notes.h"

/* The traced kernels with one name and one line. */
struct traced_collectives {
    index_array notes; // In order.
    size_t next;
};

struct collective_notes {
    const struct wall_context *context;
    struct message_notes messages; // Its notes are numbered after the profile's.
    /* Timed steps have no notes, so their kernels take those of the traced steps in turn. */
    ARRAY(struct traced_collectives) traced;
    struct table traced_of_key;
};

void collective_notes_init(struct collective_notes *notes, const struct wall_context *context);
void collective_notes_deinit(struct collective_notes *notes);

/* Fill in the group, the bytes and the route of `label`, where they are known. Return whether all
 * the ranks of a group join this kernel, which a pipeline's sends and receives do not. */
bool describe_collective(struct collective_notes *notes, const struct launch *launch,
                         struct step_label *label);

#endif
