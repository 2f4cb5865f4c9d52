/* The compression formats of debug sections and of device code. */
#ifndef KBLAME_SYMBOLIZE_DECOMPRESS_H
#define KBLAME_SYMBOLIZE_DECOMPRESS_H

#include "base/error.h"
#include "base/slice.h"

enum compression {
    COMPRESSION_ZLIB,
    COMPRESSION_ZSTD,
    COMPRESSION_LZ4,
};

/* `*out` gets exactly `size` bytes, for free(). The error gives only the cause. */
MUST_USE struct error *decompress(enum compression format, struct slice packed, uint64_t size,
                                  char **out);

#endif
