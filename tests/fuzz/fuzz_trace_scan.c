/* The JSON scanner and its repairs: strict output, whatever the chunks and the instructions. */
#include "../unit/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = {(const char *)data, size};
    if (slice_starts(text,
                     "\x1f\x8b")) // How much precedes damage in an archive does depend on chunks.
        return 0;
    SCOPED_BUFFER(whole);
    SCOPED_BUFFER(split);
    transcribe(text, size + 1, false, &whole);
    transcribe(text, 40 + size % 251, true, &split);
    if (!slice_equals(buffer_slice(&whole), buffer_slice(&split)))
        abort();
    return 0;
}
