/* The profile's index, its frame and marker names, the join and the writers. A map may follow the
 * profile, after a zero byte. */
#include "pipeline.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *end = text + size, *zero = memchr(text, 0, size);
    run_pipeline(slice_between(text, zero ? zero : end), slice_between(zero ? zero + 1 : end, end),
                 size % 2 ? &chrome_writer : &perfetto_writer);
    return 0;
}
