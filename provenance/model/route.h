/* A route says what one send and receive kernel exchanges: with which rank, and how many messages
 * each way. It is 0 if that is unknown, or if the kernel serves several ranks. Summaries store
 * these numbers. */
#ifndef KBLAME_MODEL_ROUTE_H
#define KBLAME_MODEL_ROUTE_H

#include <stdint.h>

enum {
    ROUTE_COUNT_BITS = 6,
    MOST_MESSAGES = (1 << ROUTE_COUNT_BITS) - 1,
    LAST_PEER = (1 << (32 - 2 * ROUTE_COUNT_BITS)) - 1,
};

static inline uint32_t route_of(uint64_t peer, uint32_t sends, uint32_t receives)
{
    return peer > LAST_PEER || sends > MOST_MESSAGES || receives > MOST_MESSAGES
               ? 0
               : ((uint32_t)peer << ROUTE_COUNT_BITS | sends) << ROUTE_COUNT_BITS | receives;
}

static inline uint32_t route_peer(uint32_t route)
{
    return route >> 2 * ROUTE_COUNT_BITS;
}

static inline uint32_t route_sends(uint32_t route)
{
    return route >> ROUTE_COUNT_BITS & MOST_MESSAGES;
}

static inline uint32_t route_receives(uint32_t route)
{
    return route & MOST_MESSAGES;
}

#endif
