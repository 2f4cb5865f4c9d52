/* Seeded randomness that is the same on every platform. */
#ifndef KBLAME_TESTS_RANDOM_H
#define KBLAME_TESTS_RANDOM_H

#include <stdint.h>

static inline uint32_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 33) % limit);
}

#endif
