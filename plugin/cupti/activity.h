/* The device's side: CUPTI's records of kernels, copies and memsets. */
#ifndef KBLAME_CUPTI_ACTIVITY_H
#define KBLAME_CUPTI_ACTIVITY_H

#include "cupti_library.h"

CUptiResult activity_enable(void);
void activity_disable(void);

#endif
