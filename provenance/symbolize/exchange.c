#include "symbolize/exchange.h"

#include <ctype.h>

enum {
    ANSWER_BYTES_LIMIT = 16 << 20
};

bool parse_address(struct slice text, uint64_t *address)
{
    if (!slice_take_prefix(&text, "0x"))
        slice_take_prefix(&text, "0X");
    uint64_t number = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned char digit = (unsigned char)text.data[i];
        if (!isxdigit(digit) || number >> 60)
            return false;
        number = number << 4 | (unsigned)(digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10);
    }
    *address = number;
    return text.length;
}

static bool take_number(struct slice *text, uint32_t *number)
{
    struct slice before, after;
    if (!slice_split_last(*text, ":", &before, &after) || !slice_to_u32(after, number))
        return false;
    *text = before;
    return true;
}

/* elfutils adds " inlined at ..." to a function and ":COLUMN" to a place; the others add
 * " (discriminator N)". Cuts the texts in place. */
static struct source_frame parse_frame(char *function, char *place)
{
    struct slice name = slice_of(function), file = slice_of(place);
    slice_split(name, " inlined at ", &name, NULL);
    slice_split_last(file, " (discriminator ", &file, NULL);
    uint32_t line = 0, earlier;
    if (take_number(&file, &line) && take_number(&file, &earlier))
        line = earlier;
    slice_take_suffix(&file, ":?");
    function[slice_is(name, "??") ? 0 : name.length] = '\0';
    place[slice_is(file, "??") ? 0 : file.length] = '\0';
    return (struct source_frame){function, place, line};
}

static void deliver(struct exchange *exchange)
{
    exchange->frames.count = 0;
    char *function = exchange->answer.data;
    for (size_t i = 0; i < exchange->line_count; i += 2) {
        char *place = function + strlen(function) + 1, *next = place + strlen(place) + 1;
        ARRAY_PUSH(exchange->frames, parse_frame(function, place));
        function = next;
    }
    exchange->receiver(exchange->context, &exchange->frames);
}

static uint64_t question(const struct exchange *exchange, size_t index)
{
    return index < exchange->count ? exchange->addresses[index] : 0;
}

/* False if the line makes no sense. Those before the first echo answer the last batch's end. */
static bool take_line(struct exchange *exchange, struct slice line)
{
    uint64_t echoed;
    slice_take_suffix(&line, "\r");
    if (!slice_starts(line, "0x") || !parse_address(line, &echoed)) {
        buffer_add(&exchange->answer, line.data, strnlen(line.data, line.length));
        buffer_add_char(&exchange->answer, '\0');
        exchange->line_count++;
        return exchange->answer.length < ANSWER_BYTES_LIMIT;
    }
    if (echoed != question(exchange, exchange->echoes))
        return false;
    if (exchange->echoes && (!exchange->line_count || exchange->line_count % 2))
        return false;
    if (exchange->echoes)
        deliver(exchange);
    exchange->echoes++;
    exchange->answer.length = exchange->line_count = 0;
    return true;
}

bool exchange_take_answers(struct exchange *exchange, struct buffer *received)
{
    if (received->length >= ANSWER_BYTES_LIMIT)
        return false;
    struct slice rest = buffer_slice(received), line;
    while (!exchange_is_over(exchange) && slice_split(rest, "\n", &line, &rest))
        if (!take_line(exchange, line))
            return false;
    memmove(received->data, rest.data, rest.length);
    received->length = rest.length;
    return true;
}

void exchange_write_questions(const struct exchange *exchange, struct buffer *questions)
{
    for (size_t i = 0; i <= exchange->count; i++)
        buffer_printf(questions, "0x%llx\n", (unsigned long long)question(exchange, i));
}

void exchange_deinit(struct exchange *exchange)
{
    buffer_deinit(&exchange->answer);
    free(exchange->frames.items);
}
