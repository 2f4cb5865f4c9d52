/* The operands of one call of an operator, as a profile or a map lists them. */
#ifndef KBLAME_CONVENTIONS_OPERANDS_H
#define KBLAME_CONVENTIONS_OPERANDS_H

#include "base/slice.h"
#include "model/workload.h"

enum {
    MOST_OPERANDS = 28, // As many as matter of the longest list, which is flash-attn 3's.
    MOST_DIMS = 8,
};

/* Counts are doubles, so that no hostile shape overflows. Real ones are exact. */
struct operand {
    double dims[MOST_DIMS], strides[MOST_DIMS], values[MOST_DIMS];
    size_t rank, value_count;
    bool has_strides;
    bool is_unclear;   // A list of tensors, an unknown type or an unknown size. Its rank is 0.
    double item_bytes; // 0 for anything but a tensor.
    enum precision precision;
};

struct call {
    struct operand operands[MOST_OPERANDS];
};

/* `json` is a valid list of lists: the dims, types, values and, optionally, strides. `sizes` gives
 * the values of its symbols, as in conventions/sizes.h. `call` must be all zeros. */
void call_read(struct call *call, struct slice json, struct slice sizes);

/* Set the `item_bytes` and `precision` of a type, named as a profile or the plugin names it. */
void operand_set_type(struct operand *operand, struct slice type);

/* Of the dimensions from `first` on, without the last `spared`. */
double product_of(const struct operand *tensor, size_t first, size_t spared);

/* The bytes that a tensor's elements take. Those that an expanded tensor repeats count once. */
double bytes_stored(const struct operand *tensor);

static inline double elements_of(const struct operand *tensor)
{
    return product_of(tensor, 0, 0);
}

static inline double from_end(const struct operand *tensor, size_t back)
{
    return tensor->dims[tensor->rank - back];
}

/* All zeros unless the counts are possible. `typical` gives the precision. */
struct workload workload_of_counts(double flops, double bytes, const struct operand *typical);

#endif
