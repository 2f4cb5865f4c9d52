/* What the profile alone says about a host event: its frames, module, operator and phase. */
#ifndef KBLAME_JOIN_CONTEXT_H
#define KBLAME_JOIN_CONTEXT_H

#include "join/joiner.h"

/* The answer for eager code. For compiled code it is the place that called the graph. */
struct blame context_blame(struct joiner *joiner, uint32_t event);

/* Fill in the operator and the annotation around `event`, and the phase if they settle it. */
void context_label(struct joiner *joiner, uint32_t event, struct blame *blame);

#endif
