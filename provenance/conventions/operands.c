#include "conventions/operands.h"

#include <math.h>

#include "base/json.h"
#include "conventions/sizes.h"

#define LARGEST_COUNT 0x1p62

void operand_set_type(struct operand *operand, struct slice type)
{
    static const struct {
        const char *names;
        double bytes;
        enum precision precision;
    } types[] = {
        {"double float64", 8, PRECISION_FP64},
        {"float float32", 4, PRECISION_FP32},
        {"c10::Half c10::BFloat16 float16 bfloat16", 2, PRECISION_16_BITS},
        {"long int64", 8, PRECISION_NONE},
        {"int int32 uint32", 4, PRECISION_NONE},
        {"short int16 uint16", 2, PRECISION_NONE},
        {"signed int8", 1, PRECISION_INT8},
        {"unsigned uint8 bool", 1, PRECISION_8_BITS},
        {"c10::Float4_e2m1fn_x2 float4_e2m1fn_x2", 1, PRECISION_4_BITS},
    };
    if (slice_has(type, "long"))
        type = slice_of("long");
    if (slice_has(type, "loat8_"))
        type = slice_of("uint8");
    if (slice_is(type, "unsigned int"))
        type = slice_of("int");
    slice_split(type, " ", &type, NULL);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (slice_is_any(type, types[i].names)) {
            operand->item_bytes = types[i].bytes;
            operand->precision = types[i].precision;
        }
    }
}

static struct slice inside_quotes(struct slice text)
{
    slice_take_prefix(&text, "\"");
    slice_take_suffix(&text, "\"");
    return text;
}

/* A formula is quoted among dims, and begins with "=" among values, which are quoted already. */
static double read_number(struct slice item, struct slice sizes)
{
    slice_take_suffix(&item, "]");
    item = slice_trim(item);
    if (slice_starts(item, "\"") || slice_take_prefix(&item, "="))
        return size_evaluate(inside_quotes(item), sizes);
    if (slice_starts(item, "["))
        return NAN;
    bool is_number = item.length && (json_is_digit(item.data[0]) || item.data[0] == '-');
    return is_number ? strtod(item.data, NULL) : slice_starts(item, "T");
}

/* From "[2, 2]", "True" or "[True, False]". Returns how many there are, or more than MOST_DIMS if
 * one is unknown. */
static size_t read_numbers(struct slice text, struct slice sizes, double *numbers)
{
    size_t count = 0;
    slice_take_prefix(&text, "[");
    for (struct slice item; slice_next(&text, ",", &item); count++) {
        item = slice_trim(item);
        if (!item.length || item.data[0] == ']')
            break;
        if (count == MOST_DIMS)
            return MOST_DIMS + 1;
        numbers[count] = read_number(item, sizes);
        if (isnan(numbers[count]))
            return MOST_DIMS + 1;
    }
    return count;
}

enum list {
    DIMS,
    TYPES,
    VALUES,
    STRIDES
};

static void read_item(struct operand *operand, enum list which, struct slice item,
                      struct slice sizes)
{
    if (which == DIMS) {
        operand->rank = read_numbers(item, sizes, operand->dims);
        operand->is_unclear = operand->rank > MOST_DIMS;
        for (size_t i = 0; !operand->is_unclear && i < operand->rank; i++)
            operand->is_unclear = operand->dims[i] < 0;
    } else if (which == TYPES) {
        operand_set_type(operand, inside_quotes(item));
        operand->is_unclear |= operand->rank && !operand->item_bytes;
    } else if (which == VALUES) {
        operand->value_count = read_numbers(inside_quotes(item), sizes, operand->values);
        operand->value_count = operand->value_count > MOST_DIMS ? 0 : operand->value_count;
    } else {
        operand->has_strides = read_numbers(item, sizes, operand->strides) == operand->rank;
    }
    operand->rank = operand->is_unclear ? 0 : operand->rank;
}

void call_read(struct call *call, struct slice json, struct slice sizes)
{
    const char *outer = json.data;
    struct slice list, item;
    for (enum list which = DIMS; which <= STRIDES && json_next(&outer, NULL, &list); which++) {
        const char *at = list.data;
        for (size_t i = 0;
             slice_starts(list, "[") && i < MOST_OPERANDS && json_next(&at, NULL, &item); i++)
            read_item(&call->operands[i], which, item, sizes);
    }
}

double product_of(const struct operand *tensor, size_t first, size_t spared)
{
    double product = 1;
    for (size_t i = first; i + spared < tensor->rank; i++)
        product *= tensor->dims[i];
    return product;
}

/* Windows that overlap, as unfold() makes them, take no more than the span that they cover. */
double bytes_stored(const struct operand *tensor)
{
    double elements = elements_of(tensor), distinct = 1, span = 1;
    for (size_t i = 0; tensor->has_strides && i < tensor->rank; i++) {
        distinct *= tensor->strides[i] != 0 ? tensor->dims[i] : 1;
        span += (tensor->dims[i] - 1) * fabs(tensor->strides[i]);
    }
    if (tensor->has_strides && elements > 0)
        elements = fmin(distinct, span);
    return tensor->rank ? elements * tensor->item_bytes : 0;
}

struct workload workload_of_counts(double flops, double bytes, const struct operand *typical)
{
    if (!(flops >= 0 && flops < LARGEST_COUNT && bytes > 0 && bytes < LARGEST_COUNT))
        return (struct workload){0};
    return (struct workload){.flops = (int64_t)flops,
                             .bytes = (int64_t)bytes,
                             .precision = (uint8_t)(flops > 0 ? typical->precision : 0)};
}
