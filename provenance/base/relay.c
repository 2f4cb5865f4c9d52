#include "base/relay.h"

void relay_init(struct relay *relay)
{
    *relay = (struct relay){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

void relay_deinit(struct relay *relay)
{
    for (size_t i = 0; i < RELAY_BUFFERS; i++)
        buffer_deinit(&relay->buffers[i]);
}

struct buffer *relay_begin_fill(struct relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    while (!relay->closed && relay->filled - relay->emptied == RELAY_BUFFERS)
        pthread_cond_wait(&relay->changed, &relay->lock);
    struct buffer *buffer = relay->closed ? NULL : &relay->buffers[relay->filled % RELAY_BUFFERS];
    pthread_mutex_unlock(&relay->lock);
    return buffer;
}

void relay_end_fill(struct relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->filled++;
    pthread_mutex_unlock(&relay->lock);
    pthread_cond_signal(&relay->changed);
}

struct buffer *relay_take(struct relay *relay, size_t held)
{
    pthread_mutex_lock(&relay->lock);
    size_t next = relay->emptied + held;
    while (!relay->closed && relay->filled == next)
        pthread_cond_wait(&relay->changed, &relay->lock);
    struct buffer *buffer = relay->filled == next ? NULL : &relay->buffers[next % RELAY_BUFFERS];
    pthread_mutex_unlock(&relay->lock);
    return buffer;
}

void relay_release(struct relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->emptied++;
    // Waking a thread costs more than a buffer does, so let it refill several at a time.
    bool wake = relay->filled - relay->emptied <= RELAY_BUFFERS / 2;
    pthread_mutex_unlock(&relay->lock);
    if (wake)
        pthread_cond_signal(&relay->changed);
}

void relay_close(struct relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->closed = true;
    pthread_mutex_unlock(&relay->lock);
    pthread_cond_broadcast(&relay->changed);
}
