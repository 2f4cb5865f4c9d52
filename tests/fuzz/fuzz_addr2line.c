/* An external addr2line's answers: the same frames, however the pipe cuts the text. */
#include "symbolize/exchange.h"

static void transcribe_frames(void *transcript, source_frames *frames)
{
    for (size_t i = 0; i < frames->count; i++) {
        const struct source_frame *frame = &frames->items[i];
        buffer_printf(transcript, "%s\n%s\n%u\n", frame->function, frame->file, frame->line);
    }
    buffer_add_char(transcript, '\0');
}

static void transcribe(const uint8_t *data, size_t size, size_t chunk, struct buffer *transcript)
{
    static const uint64_t addresses[] = {1, 2, 0, 2};
    SCOPED(exchange_deinit)
    struct exchange exchange = {addresses, COUNT_OF(addresses), .receiver = transcribe_frames,
                                .context = transcript};
    SCOPED_BUFFER(received);
    for (size_t at = 0; at < size && !exchange_is_over(&exchange); at += chunk) {
        buffer_add(&received, data + at, MINIMUM(chunk, size - at));
        if (!exchange_take_answers(&exchange, &received))
            return;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_BUFFER(whole);
    SCOPED_BUFFER(split);
    transcribe(data, size, size, &whole);
    transcribe(data, size, 1 + size % 13, &split);
    if (!slice_equals(buffer_slice(&whole), buffer_slice(&split)))
        abort();
    return 0;
}
