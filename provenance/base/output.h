/* A file that appears whole or not at all: it is written under a temporary name, by a second
 * thread, and renamed at the end. A signal or an early exit removes the temporary file. */
#ifndef KBLAME_BASE_OUTPUT_H
#define KBLAME_BASE_OUTPUT_H

#include "base/buffer.h"
#include "base/error.h"

struct output;

/* Turns one block of text into the bytes to store, on the writing thread. */
typedef void output_encoder(struct slice block, struct buffer *encoded);

/* An encoder: each block becomes a gzip member. */
void output_gzip(struct slice block, struct buffer *encoded);

/* Append `block` deflated in zlib's framing. */
void deflate_zlib(struct slice block, struct buffer *encoded);

MUST_USE struct error *output_open(const char *path, struct output **out);

/* Before the first write. */
void output_set_encoder(struct output *output, output_encoder *encoder);

/* Append to this buffer, which keeps its address, and call output_flush_if_full() wherever
 * a block may end. */
struct buffer *output_buffer(struct output *output);
void output_flush_if_full(struct output *output);

/* Whether a write has failed, so that long work can stop; output_finish() says why. */
bool output_failed(const struct output *output);

/* Finish every output before publishing any, so that a full disk replaces none of them. */
MUST_USE struct error *output_finish(struct output *output);
MUST_USE struct error *output_publish(struct output *output);

/* Removes the file unless it was published. Accepts NULL. */
void output_close(struct output *output);

static inline void drop_output(struct output **output)
{
    output_close(*output);
}

#endif
