/* Reads Kineto's "cuda_sync" events, which say what a synchronization waited for. */
#ifndef KBLAME_READ_KINETO_SYNC_NOTES_H
#define KBLAME_READ_KINETO_SYNC_NOTES_H

#include "model/profile.h"

/* `event` is the profile's latest, and is a CATEGORY_DEVICE_NOTE. */
void read_sync_note(const struct trace_event *event, struct profile *profile);

#endif
