/* The host's side: CUPTI's callbacks for launches and for the nodes of CUDA graphs. */
#ifndef KBLAME_CUPTI_LAUNCHES_H
#define KBLAME_CUPTI_LAUNCHES_H

#include "cupti_library.h"

/** The subscriber's callback. */
void CUPTIAPI launches_observe(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               const void *data);

CUptiResult launches_enable(CUpti_SubscriberHandle subscriber);

/** Whether the launch with CUPTI's @p correlation was chosen. */
bool launches_was_chosen(uint32_t correlation);

/** The recording's number for it. */
uint64_t launches_extend(uint32_t correlation);

#endif
