/* Reads what PyTorch notes of a collective: its process group, its bytes and its peer. */
#ifndef KBLAME_READ_KINETO_COLLECTIVES_H
#define KBLAME_READ_KINETO_COLLECTIVES_H

#include "model/profile.h"

/* Whether an event with this JSON name may have such a note. */
static inline bool may_describe_collective(struct slice name)
{
    return slice_starts(name, "\"nccl") || slice_is(name, "\"record_param_comms\"");
}

/* `event` is the profile's latest. */
void read_collective(const struct trace_event *event, struct profile *profile,
                     struct buffer *scratch);

#endif
