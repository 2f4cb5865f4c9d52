#include "conventions/attention.h"

#include <math.h>

#include "base/memory.h"

enum layout {
    HEADS_FIRST,  // Batch, heads, length, width.
    LENGTH_FIRST, // Batch, length, heads, width. Packed sequences have no batch.
};

/* Where a causal mask or a window has its diagonal when the lengths differ. */
enum alignment {
    TO_FIRST_KEY,
    TO_LAST_KEY,
    BY_MASK_TYPE, // The causal argument is 1 for the first and 2 for the last.
};

/* The numbers are positions of arguments; 0 if the operator has none such. */
struct attention_form {
    const char *space, *names;
    enum layout layout;
    enum alignment alignment;
    bool is_backward;
    uint8_t query; // The key and the value follow it.
    uint8_t causal;
    uint8_t window; // How far a query sees to the left; the next is to the right. Or a list of two.
    uint8_t span;   // How many keys a causal query sees at most.
    uint8_t offsets; // Where each packed sequence of queries begins.
    uint8_t longest; // The longest sequence of queries; the next is that of keys.
    uint8_t density; // The share of pairs that a mask keeps, as the plugin found it.
    // These two have a bit for each position.
    uint32_t lengths;   // Integer tensors that say how much of each sequence or cache is used.
    uint32_t uncounted; // Arguments that, if set, change the work in a way that has no formula.
};

#define AT(position) (UINT32_C(1) << (position))

#define SDPA "_scaled_dot_product_"

static const struct attention_form forms[] = {
    {"aten", SDPA "flash_attention", HEADS_FIRST, TO_LAST_KEY, .causal = 4},
    {"aten", SDPA "flash_attention_backward", HEADS_FIRST, TO_LAST_KEY, true, 1, .causal = 11},
    {"aten", SDPA "flash_attention_for_cpu", HEADS_FIRST, .causal = 4},
    {"aten", SDPA "flash_attention_for_cpu_backward", HEADS_FIRST, TO_FIRST_KEY, true, 1,
     .causal = 7},
    {"aten", SDPA "efficient_attention " SDPA "cudnn_attention", HEADS_FIRST, .causal = 6},
    {"aten", SDPA "efficient_attention_backward", HEADS_FIRST, TO_FIRST_KEY, true, 1, .causal = 11},
    {"aten", SDPA "cudnn_attention_backward", HEADS_FIRST, TO_FIRST_KEY, true, 1, .causal = 14},
    {"aten", SDPA "fused_attention_overrideable", HEADS_FIRST, .causal = 5},
    {"aten", SDPA "fused_attention_overrideable_backward", HEADS_FIRST, TO_FIRST_KEY, true, 1,
     .causal = 13},
    {"aten", "_flash_attention_forward", LENGTH_FIRST, TO_LAST_KEY, .causal = 8, .window = 11,
     .offsets = 3, .longest = 5},
    {"aten", "_flash_attention_forward_no_dropout_inplace", LENGTH_FIRST, TO_LAST_KEY, false, 1,
     .causal = 9, .window = 12, .offsets = 4, .longest = 6},
    {"aten", "_flash_attention_backward", LENGTH_FIRST, TO_LAST_KEY, true, 1, .causal = 11,
     .window = 15, .offsets = 6, .longest = 8},
    {"aten", "_efficient_attention_forward", LENGTH_FIRST, BY_MASK_TYPE, .causal = 9, .span = 13,
     .offsets = 4, .longest = 6},
    {"aten", "_efficient_attention_backward", LENGTH_FIRST, BY_MASK_TYPE, true, 1, .causal = 14,
     .span = 18, .offsets = 6, .longest = 8},
    {"aten", "_cudnn_attention_forward", HEADS_FIRST, .causal = 10, .offsets = 4, .longest = 6},
    {"aten", "_cudnn_attention_backward", HEADS_FIRST, TO_FIRST_KEY, true, 1, .causal = 14,
     .offsets = 9, .longest = 11},
    {"torch_attn", "_varlen_attn", LENGTH_FIRST, TO_LAST_KEY, .causal = 7, .window = 9,
     .offsets = 3, .longest = 5},
    {"torch_attn", "_varlen_attn_out", LENGTH_FIRST, TO_LAST_KEY, false, 1, .causal = 8,
     .window = 10, .offsets = 4, .longest = 6},
    {"torch_attn", "_varlen_attn_backward", LENGTH_FIRST, TO_LAST_KEY, true, 1, .causal = 10,
     .window = 13, .offsets = 6, .longest = 8},
    {"flash_attn", "_flash_attn_forward", LENGTH_FIRST, TO_LAST_KEY, .causal = 5, .window = 6},
    {"flash_attn", "_flash_attn_backward", LENGTH_FIRST, TO_LAST_KEY, true, 1, .causal = 11,
     .window = 12},
    {"flash_attn", "_flash_attn_varlen_forward", LENGTH_FIRST, TO_LAST_KEY, .causal = 9,
     .window = 10, .offsets = 3, .longest = 5, .lengths = AT(16) | AT(17)},
    {"flash_attn", "_flash_attn_varlen_backward", LENGTH_FIRST, TO_LAST_KEY, true, 1, .causal = 15,
     .window = 16, .offsets = 9, .longest = 11},
    // Uncounted are new keys for a cache, a second query for the values, and chunks.
    {"flash_attn_3", "fwd _flash_attn_forward", LENGTH_FIRST, TO_LAST_KEY, .causal = 24,
     .window = 25, .offsets = 7, .longest = 12,
     .lengths = AT(10) | AT(11) | AT(14) | AT(15) | AT(16), .uncounted = AT(3) | AT(5) | AT(27)},
    {"flash_attn_3", "bwd", LENGTH_FIRST, TO_LAST_KEY, true, 1, .causal = 16, .window = 17,
     .offsets = 9, .longest = 13, .lengths = AT(11) | AT(12)},
    {"flash_attn_3", "_flash_attn_backward", LENGTH_FIRST, TO_LAST_KEY, true, 1, .causal = 16,
     .window = 17, .offsets = 6, .longest = 10, .lengths = AT(8) | AT(9)},
    // aiter's releases differ in the arguments after the window, so the lengths' position varies.
    {"aiter", "mha_fwd fmha_v3_fwd", LENGTH_FIRST, TO_LAST_KEY, .causal = 5, .window = 6,
     .lengths = AT(10) | AT(11) | AT(12)},
    {"aiter", "mha_bwd fmha_v3_bwd", LENGTH_FIRST, TO_LAST_KEY, true, 1, .causal = 8, .window = 9},
    {"aiter", "mha_varlen_fwd fmha_v3_varlen_fwd", LENGTH_FIRST, TO_LAST_KEY, .causal = 12,
     .window = 13, .offsets = 3, .longest = 5},
    {"aiter", "mha_varlen_bwd fmha_v3_varlen_bwd", LENGTH_FIRST, TO_LAST_KEY, true, 1, .causal = 13,
     .window = 14, .offsets = 6, .longest = 8},
    // These have no schema, so the plugin lists the query, the key, the value and the density.
    {"", "flex_attention", HEADS_FIRST, .density = 3},
    {"", "flex_attention_backward", HEADS_FIRST, TO_FIRST_KEY, true, .density = 3},
};

const struct attention_form *attention_form_named(struct slice space, struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (slice_is(space, forms[i].space) && slice_is_any(name, forms[i].names))
            return &forms[i];
    return NULL;
}

/* A query sees the keys from `left` before its own position to `right` after it. */
struct mask {
    double left, right;
    bool is_from_last_key;
};

static double value_at(const struct call *call, size_t position, size_t index, double otherwise)
{
    const struct operand *operand = &call->operands[position];
    return position && index < operand->value_count ? operand->values[index] : otherwise;
}

static struct mask mask_of(const struct attention_form *form, const struct call *call)
{
    double causal = value_at(call, form->causal, 0, 0), span = value_at(call, form->span, 0, 0);
    double left = span > 0 ? span - 1 : value_at(call, form->window, 0, -1);
    double right = value_at(call, form->window, 1,
                            value_at(call, form->window ? form->window + 1U : 0, 0, -1));
    return (struct mask){.left = left < 0 ? (double)INFINITY : left,
                         .right = causal > 0  ? 0
                                  : right < 0 ? (double)INFINITY
                                              : right,
                         .is_from_last_key = form->alignment == TO_LAST_KEY ||
                                             (form->alignment == BY_MASK_TYPE && causal > 1)};
}

/* The sum of min(i, keys) for i from 1 to `count`. */
static double ramp(double count, double keys)
{
    double rising = fmax(fmin(count, keys), 0);
    return rising * (rising + 1) / 2 + fmax(count - keys, 0) * keys;
}

/* The pairs in which the key is at most `reach` positions after the query. */
static double pairs_up_to(double queries, double keys, double reach)
{
    reach = fmax(fmin(reach, keys), -queries);
    return ramp(queries + reach, keys) - ramp(reach, keys);
}

static double pairs_in(double queries, double keys, struct mask mask)
{
    double shift = mask.is_from_last_key ? keys - queries : 0;
    return pairs_up_to(queries, keys, shift + mask.right) -
           pairs_up_to(queries, keys, shift - mask.left - 1);
}

/* The sizes of a call, summed over its batch. */
struct extent {
    double heads, queries, keys, pairs;
    bool is_estimated;
};

/* The offsets are on the device. Unless the sizes leave one choice, one sequence is taken to be as
 * long as the longest may be, and the others to share the rest equally. */
static struct extent packed_extent(const struct attention_form *form, const struct call *call)
{
    const struct operand *query = &call->operands[form->query], *key = query + 1;
    double count = call->operands[form->offsets].dims[0] - 1;
    bool is_paged = key->rank > query->rank; // The keys are a whole cache, of which a part is read.
    struct extent extent = {.heads = from_end(query, 2),
                            .queries = product_of(query, 0, 2),
                            .keys = product_of(key, 0, 2)};
    double most_queries = value_at(call, form->longest, 0, 0),
           most_keys = value_at(call, form->longest + 1U, 0, 0);
    if (count < 1 || most_queries < 1 || most_keys < 1)
        return (struct extent){0};
    extent.keys = fmin(extent.keys, count * most_keys);
    extent.is_estimated =
        is_paged ||
        (count > 1 && (extent.queries != count * most_queries || extent.keys != count * most_keys));
    most_queries = fmax(fmin(most_queries, extent.queries - count + 1), 0);
    most_keys = fmax(fmin(most_keys, extent.keys - count + 1), 0);
    struct mask mask = mask_of(form, call);
    extent.pairs = pairs_in(most_queries, most_keys, mask);
    if (count > 1)
        extent.pairs += (count - 1) * pairs_in((extent.queries - most_queries) / (count - 1),
                                               (extent.keys - most_keys) / (count - 1), mask);
    return extent;
}

static struct extent dense_extent(const struct attention_form *form, const struct call *call)
{
    const struct operand *query = &call->operands[form->query], *key = query + 1;
    if (key->rank != query->rank)
        return (struct extent){0};
    size_t length_at = form->layout == HEADS_FIRST ? 2 : 3;
    double batch = product_of(query, 0, 3), queries = from_end(query, length_at),
           keys = from_end(key, length_at);
    const struct operand *density = &call->operands[form->density];
    return (struct extent){.heads = from_end(query, form->layout == HEADS_FIRST ? 3 : 2),
                           .queries = batch * queries,
                           .keys = batch * keys,
                           .pairs = batch * pairs_in(queries, keys, mask_of(form, call)) *
                                    value_at(call, form->density, 0, 1),
                           .is_estimated =
                               form->density && (!density->value_count || density->values[0] < 1)};
}

/* The quantized overloads have three scales before the other arguments, or before the window. */
static struct attention_form adapt_to_overload(struct attention_form form, const struct call *call)
{
    bool is_quantized = call->operands[form.query].precision == PRECISION_8_BITS;
    if (is_quantized && !strcmp(form.names, SDPA "flash_attention"))
        form.causal += 3;
    if (is_quantized && !strcmp(form.names, "_flash_attention_forward"))
        form.window += 3;
    return form;
}

static bool has_lengths(const struct attention_form *form, const struct call *call)
{
    for (size_t i = 0; i < MOST_OPERANDS; i++)
        if (form->lengths & AT(i) && call->operands[i].rank && !call->operands[i].precision)
            return true;
    return false;
}

static bool is_uncounted(const struct attention_form *form, const struct call *call)
{
    for (size_t i = 0; i < MOST_OPERANDS; i++)
        if (form->uncounted & AT(i) && (call->operands[i].rank || value_at(call, i, 0, 0) > 0))
            return true;
    return false;
}

/* Keys and values may have fewer heads than the queries. The backward pass has five products where
 * the forward pass has two, since it makes the scores again. */
struct workload attention_workload(const struct attention_form *given, const struct call *call)
{
    struct attention_form form = adapt_to_overload(*given, call);
    const struct operand *query = &call->operands[form.query], *key = query + 1, *value = query + 2;
    if (query->rank < 3 || key->rank < 3 || value->rank != key->rank ||
        (form.causal && !call->operands[form.causal].value_count))
        return (struct workload){0};
    bool is_packed = form.offsets && call->operands[form.offsets].rank == 1;
    // With no longest sequence to go by, a cache's size says nothing of how much of it is read.
    if (is_uncounted(&form, call) || (!is_packed && has_lengths(&form, call)))
        return (struct workload){0};
    struct extent extent = is_packed ? packed_extent(&form, call) : dense_extent(&form, call);
    if (!(extent.pairs > 0))
        return (struct workload){0};
    double widths = form.is_backward ? 3 * from_end(query, 1) + 2 * from_end(value, 1)
                                     : from_end(query, 1) + from_end(value, 1);
    // A narrow window over a long cache reads only its own keys.
    double keys_read =
        fmin(extent.keys, extent.pairs) / (is_packed ? product_of(key, 0, 2) : extent.keys);
    double bytes = bytes_stored(query) + (bytes_stored(key) + bytes_stored(value)) * keys_read +
                   extent.queries * extent.heads * from_end(value, 1) * query->item_bytes;
    struct workload workload = workload_of_counts(2 * extent.heads * extent.pairs * widths,
                                                  form.is_backward ? 2 * bytes : bytes, query);
    workload.is_estimated = workload.bytes && (extent.is_estimated || has_lengths(&form, call));
    return workload;
}
