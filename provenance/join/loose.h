/* Finds runs of graphs that the profile does not mark: AOTInductor's, those inside a CUDA graph
 * that something else captured, and one that began before the profile did. */
#ifndef KBLAME_JOIN_LOOSE_H
#define KBLAME_JOIN_LOOSE_H

#include "join/runs.h"

void attribute_loose_calls(struct joiner *joiner, const struct catalog *catalog,
                           struct calls calls);

#endif
