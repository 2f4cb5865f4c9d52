/* A profile of a graph's capture shows each launch with its operator and frames. A replay of the
 * graph runs the same launches in the same order, and so inherits their answers. */
#ifndef KBLAME_JOIN_CAPTURE_H
#define KBLAME_JOIN_CAPTURE_H

#include "join/joiner.h"

/* Add the captures in the joiner's profile. `blame_of` gives the answer for a launch. */
void captures_collect(struct joiner *joiner, struct blame (*blame_of)(struct joiner *, uint32_t),
                      struct captures *captures);

/* Improve the answers for the work of a graph launch, if a capture fits it. */
void captures_apply(struct joiner *joiner, const struct captures *captures, uint32_t launch);

#endif
