#include "conventions/devices.h"

#include <math.h>

#define GIB 1073741824.0
#define MEMORY_TOLERANCE 0.12 // Sheets round, mix GB with GiB, and include what ECC takes.
#define LARGEST_PARTITION 0.85

/* Dense TFLOP/s and GB/s, as NVIDIA and AMD state them for each product; NVIDIA's figures "with
 * sparsity" are halved. Each row names the copies of the data sheets that it agrees with:
 *
 *   [P] PyTorch's torch/_inductor/analysis/device_info.py, but for the L4's bandwidth
 *   [M] github.com/stas00/ml-engineering, compute/accelerator/README.md
 *   [T] Lightning's fabric/utilities/throughput.py, which has no bandwidths
 *   [L] github.com/feifeibear/LLMRoofline, and citsjtu2020/LLM-Prof: 16 bits, int8 and bandwidth
 *   [F] The Full Stack's table of cloud GPUs, which cites AWS's sheet: fp32, TF32 and 16 bits
 *   [V] verda.com/blog/gb300-nvl72-architecture
 *   [Z] zangshuxian.com/new/674733024499207168: fp32 and TF32
 *   [N] quotations of NVIDIA's page or sheet for the product, or of the Ada whitepaper
 *
 * AMD's units and memory are those of ROCm's docs/reference/gpu-specs.rst. NVIDIA's units are those
 * that real devices report, which are fewer than the chip has.
 *
 * A rate of 0 is unknown. A device without TF32 has its fp32 rate there, and one without fp8 its
 * int8 rate. The RTX 4090's rates are for sums in fp32, as PyTorch makes them. The T4's bandwidth
 * is quoted both as 300 and as 320. These rates are inferred: the A10G's int8 and AMD's 4 bits, by
 * doubling; the H800's that [L] lacks, from the H100's; the MI210's bandwidth, from the MI250's.
 *
 * Of the rows whose words are all in the name and whose memory is the device's, the first with the
 * device's units counts, or else the first. */
static const struct model {
    const char *words;
    uint32_t major, minor, units, gib;
    double fp64, fp32, tf32, bits_16, fp8, int8, bits_4, bandwidth;
} models[] = {
    // clang-format off
    {"T4", 7, 5, 40, 16, 0, 8.1, 8.1, 65, 130, 130, 0, 320},                              // T
    {"A10G", 8, 6, 80, 24, 0, 35, 35, 70, 140, 140, 0, 600},                              // F N
    {"A100 40GB", 8, 0, 108, 40, 19.5, 19.5, 156, 312, 624, 624, 0, 1555},                // M N
    {"A100 PCIe", 8, 0, 108, 80, 19.5, 19.5, 156, 312, 624, 624, 0, 1935},                // M N
    {"A100", 8, 0, 108, 80, 19.5, 19.5, 156, 312, 624, 624, 0, 2039},                     // P M
    {"A100", 8, 0, 108, 40, 19.5, 19.5, 156, 312, 624, 624, 0, 1555},                     // M N
    {"L4", 8, 9, 58, 24, 0, 30.3, 60, 121, 242.5, 242.5, 0, 300},                         // P T N
    {"L40S", 8, 9, 142, 48, 0, 91.6, 183, 362, 733, 733, 0, 864},                         // M L
    {"RTX 4090", 8, 9, 128, 24, 0, 82.6, 82.6, 165.2, 330.3, 660.6, 0, 1008},             // N
    {"H100 PCIe", 9, 0, 114, 80, 51, 51, 378, 756.5, 1513, 1513, 0, 2000},                // M T
    {"H100 NVL", 9, 0, 132, 94, 60, 60, 417.5, 835.5, 1670.5, 1670.5, 0, 3900},           // N
    {"H100", 9, 0, 132, 80, 67, 67, 494.5, 989.5, 1979, 1979, 0, 3350},                   // P M
    {"H800 PCIe", 9, 0, 114, 80, 0, 51, 378, 756.5, 1513, 1513, 0, 2000},
    {"H800", 9, 0, 132, 80, 0, 67, 494.5, 989.5, 1979, 1979, 0, 3350},                    // L
    {"H20 3e", 9, 0, 78, 141, 0, 44, 74, 148, 296, 296, 0, 4800},                         // L Z
    {"H20", 9, 0, 78, 96, 0, 44, 74, 148, 296, 296, 0, 4000},                             // L Z
    {"H200 NVL", 9, 0, 132, 141, 60, 60, 417.5, 835.5, 1670.5, 1670.5, 0, 4800},          // N
    {"H200", 9, 0, 132, 141, 67, 67, 494.5, 989.5, 1979, 1979, 0, 4800},                  // M N
    {"GH200 HBM3e", 9, 0, 132, 144, 67, 67, 494.5, 989.5, 1979, 1979, 0, 4900},           // L
    {"GH200", 9, 0, 132, 96, 67, 67, 494.5, 989.5, 1979, 1979, 0, 4000},                  // L M
    {"GH200", 9, 0, 132, 144, 67, 67, 494.5, 989.5, 1979, 1979, 0, 4900},                 // L
    {"B200", 10, 0, 148, 180, 37, 75, 1125, 2250, 4500, 4500, 9000, 7700},                // P N
    {"GB200", 10, 0, 152, 186, 40, 80, 1250, 2500, 5000, 5000, 10000, 8000},              // M N
    {"B300", 10, 3, 148, 270, 1.2, 75, 1125, 2250, 4500, 150, 14000, 7700},               // V N
    {"GB300", 10, 3, 152, 279, 1.3, 80, 1250, 2500, 5000, 165, 15000, 8000},              // P V
    {"MI210", 9, 0, 104, 64, 45.3, 45.3, 45.3, 181, 181, 181, 0, 1638},                   // P
    // Each of the two dies is a device. Both products may be named "MI250X/MI250".
    {"MI250X", 9, 0, 110, 64, 47.9, 47.9, 47.9, 191.5, 191.5, 191.5, 0, 1638},            // P M
    {"MI250", 9, 0, 104, 64, 45.3, 45.3, 45.3, 181, 181, 181, 0, 1638},                   // M
    {"MI300A", 9, 4, 228, 128, 122.6, 122.6, 490.3, 980.6, 1961.2, 1961.2, 0, 5300},      // P
    {"MI300X", 9, 4, 304, 192, 163.4, 163.4, 653.7, 1307.4, 2614.9, 2614.9, 0, 5300},     // P M
    {"MI325X", 9, 4, 304, 256, 163.4, 163.4, 653.7, 1307.4, 2614.9, 2614.9, 0, 6000},     // M
    {"MI350X", 9, 5, 256, 288, 72.1, 144.2, 144.2, 2309.6, 4614, 4614, 9228, 8000},       // P
    {"MI355X", 9, 5, 256, 288, 78.6, 157.3, 157.3, 2516.6, 5033.2, 5033.2, 10066, 8000},  // P
    // clang-format on
};

/* A smaller device that shares its name. */
static const char lesser_words[] = "Laptop D";

static bool has_word(struct slice name, struct slice word)
{
    size_t start = 0;
    for (size_t i = 0; i <= name.length; i++) {
        if (i < name.length && !strchr(" -/_", name.data[i]))
            continue;
        if (i - start == word.length && !strncasecmp(name.data + start, word.data, word.length))
            return true;
        start = i + 1;
    }
    return false;
}

static size_t count_missing(struct slice name, const char *words, size_t *present)
{
    size_t missing = *present = 0;
    for (struct slice rest = slice_of(words), word; slice_next(&rest, " ", &word);)
        ++*(has_word(name, word) ? present : &missing);
    return missing;
}

static bool has_memory_of(struct device device, const struct model *model)
{
    return fabs((double)device.memory_bytes / GIB / model->gib - 1) <= MEMORY_TOLERANCE;
}

static bool is_partition(struct device device, const struct model *model)
{
    return device.units && device.units < LARGEST_PARTITION * model->units;
}

/* Memory that the profile does not give fits any model. */
static const struct model *model_named(struct slice name, struct device device)
{
    const struct model *first = NULL, *fitting = NULL;
    size_t present;
    for (const struct model *model = models; model < models + COUNT_OF(models); model++) {
        if (count_missing(name, model->words, &present))
            continue;
        first = first ? first : model;
        if (!is_partition(device, model) && device.memory_bytes && !has_memory_of(device, model))
            continue;
        if (model->units == device.units)
            return model;
        fitting = fitting ? fitting : model;
    }
    return fitting ? fitting : first;
}

/* Some products share a name with a model, but have other memory: an H100 with 94 GB of HBM2e is
 * slower to read, and the A100 with 64 GB also has more units. The MI300A's memory is the
 * host's, of which the device shows a varying part. */
static bool is_variant(struct device device, const struct model *model)
{
    return device.memory_bytes && !has_memory_of(device, model) && !is_partition(device, model) &&
           strcmp(model->words, "MI300A") != 0;
}

/* NULL if models with different limits fit, as the MI350X and the MI355X do. */
static const struct model *model_like(struct device device)
{
    const struct model *found = NULL;
    for (const struct model *model = models; model < models + COUNT_OF(models); model++) {
        if (model->major != device.major || model->minor != device.minor ||
            model->units != device.units || !has_memory_of(device, model))
            continue;
        if (found && (found->bits_16 != model->bits_16 || found->bandwidth != model->bandwidth))
            return NULL;
        found = found ? found : model;
    }
    return found;
}

/* A driver or a profiler that does not know a product's name gives one of these. */
static bool is_nameless(struct slice name)
{
    return !name.length || slice_is(name, "AMD Radeon Graphics") ||
           slice_ends(name, "Graphics Device") || slice_starts(name, "gfx") ||
           slice_starts(name, "Nvidia GPU") || slice_starts(name, "AMD GPU");
}

static const struct model *model_of(struct slice name, struct device device)
{
    size_t lesser;
    count_missing(name, lesser_words, &lesser);
    if (lesser)
        return NULL;
    const struct model *model = is_nameless(name) ? model_like(device) : model_named(name, device);
    return model && has_word(name, slice_of("MIG")) && !is_partition(device, model) ? NULL : model;
}

struct limits device_limits(const struct symbols *symbols, struct device device)
{
    const struct model *model = model_of(text_get(symbols, device.name), device);
    if (!model)
        return (struct limits){0};
    double tera = 1e12, giga = 1e9;
    if (is_variant(device, model)) {
        tera = device.units == model->units ? tera : 0;
        giga = 0;
    }
    if (is_partition(device, model)) { // Its bandwidth comes with its memory, in eighths.
        double share = (double)device.units / model->units;
        double eighths = ceil(8 * (double)device.memory_bytes / GIB / model->gib - 0.1);
        tera *= share;
        giga *= eighths > 0 ? fmin(eighths / 8, 1) : share;
    }
    return (struct limits){.flops = {[PRECISION_FP64] = model->fp64 * tera,
                                     [PRECISION_FP32] = model->fp32 * tera,
                                     [PRECISION_TF32] = model->tf32 * tera,
                                     [PRECISION_16_BITS] = model->bits_16 * tera,
                                     [PRECISION_8_BITS] = model->fp8 * tera,
                                     [PRECISION_INT8] = model->int8 * tera,
                                     [PRECISION_4_BITS] = model->bits_4 * tera},
                           .bytes = model->bandwidth * giga};
}

void device_describe(const struct symbols *symbols, struct device device, struct buffer *out)
{
    struct slice name = text_get(symbols, device.name);
    const struct model *model = model_of(name, device);
    buffer_add_slice(out, model && is_nameless(name) ? slice_of(model->words) : name);
    if (model && is_partition(device, model))
        buffer_printf(out, " (%u of its %u units)", device.units, model->units);
}
