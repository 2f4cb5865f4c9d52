/* A ring of buffers that one thread fills and another empties, in order. */
#ifndef KBLAME_BASE_RELAY_H
#define KBLAME_BASE_RELAY_H

#include <pthread.h>

#include "base/buffer.h"

enum {
    RELAY_BUFFERS = 8
};

struct relay {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer buffers[RELAY_BUFFERS];
    size_t filled, emptied;
    bool closed;
};

void relay_init(struct relay *relay);
void relay_deinit(struct relay *relay);

/* Wait for a buffer to fill; NULL once the relay is closed. */
struct buffer *relay_begin_fill(struct relay *relay);
void relay_end_fill(struct relay *relay);

/* Wait for the filled buffer that follows the `held` ones the caller has not yet released;
 * NULL once the relay is closed and has no more. */
struct buffer *relay_take(struct relay *relay, size_t held);
/* Give back the oldest buffer taken. */
void relay_release(struct relay *relay);

/* Either side may call this. */
void relay_close(struct relay *relay);

#endif
