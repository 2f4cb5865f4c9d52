/* Links backward operators to the forward operators that they differentiate. */
#ifndef KBLAME_JOIN_BACKWARD_H
#define KBLAME_JOIN_BACKWARD_H

#include "join/structure.h"

/* Fills `structure->forward_of`, once the events are nested. */
void link_backward_operators(struct structure *structure);

#endif
