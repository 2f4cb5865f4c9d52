/* The text that passes to and from `addr2line -a -f -i`. */
#ifndef KBLAME_SYMBOLIZE_EXCHANGE_H
#define KBLAME_SYMBOLIZE_EXCHANGE_H

#include "base/buffer.h"
#include "symbolize/unit_table.h"

/* `frames` and their texts last only for the call. */
typedef void frames_receiver(void *context, source_frames *frames);

/* One batch. The program marks no end to an answer, so one more address follows the last. */
struct exchange {
    const uint64_t *addresses;
    size_t count, echoes;
    struct buffer answer; // Its lines so far, each ending in a zero.
    size_t line_count;
    source_frames frames;
    frames_receiver *receiver;
    void *context;
};

void exchange_deinit(struct exchange *exchange);

void exchange_write_questions(const struct exchange *exchange, struct buffer *questions);

/* Removes the whole lines that belong to this batch. False if they make no sense. */
bool exchange_take_answers(struct exchange *exchange, struct buffer *received);

static inline bool exchange_is_over(const struct exchange *exchange)
{
    return exchange->echoes > exchange->count;
}

/* Takes a hexadecimal number, with or without "0x". */
bool parse_address(struct slice text, uint64_t *address);

#endif
