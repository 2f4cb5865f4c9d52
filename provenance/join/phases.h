/* `optimizer.step(closure)` runs the forward and backward passes inside the optimizer's own
 * annotation. Lightning trains every model so. */
#ifndef KBLAME_JOIN_CLOSURES_H
#define KBLAME_JOIN_CLOSURES_H

#include "join/structure.h"

/* Fills `structure->closures`, once backward operators are linked. */
void find_closures(struct structure *structure);

/* The phase of work, other than backward, that began at `time_ns` inside the annotation `step`. */
enum phase phase_in_optimizer(const struct structure *structure, uint32_t step, int64_t time_ns);

#endif
