#include "conventions/operators.h"

enum {
    WEIGHT_VIEW = 0,
    WEIGHT_POINTWISE = 1,
    WEIGHT_TRANSCENDENTAL = 2,
    WEIGHT_REDUCTION = 8,
    WEIGHT_PRODUCT = 64,
};

static bool take_any_prefix(struct slice *name, const char *prefixes)
{
    for (struct slice rest = slice_of(prefixes), prefix; slice_next(&rest, " ", &prefix);) {
        if (name->length >= prefix.length && !memcmp(name->data, prefix.data, prefix.length)) {
            *name = slice_between(name->data + prefix.length, name->data + name->length);
            return true;
        }
    }
    return false;
}

/* The C shims run namespace, operator and overload together. */
static struct slice shim_operator(struct slice name)
{
    take_any_prefix(&name, "cpu_ cuda_ xpu_ mps_");
    slice_take_suffix(&name, "_v2");
    struct slice stem, overload;
    if (slice_split_last(name, "_", &stem, &overload) && overload.length &&
        (slice_is(overload, "out") || (overload.data[0] >= 'A' && overload.data[0] <= 'Z')))
        return stem;
    return name;
}

struct operator_name {
    struct slice space, name;
};

static struct operator_name split_name(struct slice name)
{
    struct operator_name parts = {slice_of(""), name};
    struct slice number, rest = name;
    uint32_t graph;
    if (slice_take_prefix(&rest, "graph_") && slice_split(rest, "_", &number, &rest) &&
        slice_to_u32(number, &graph)) {
        parts.name = rest; // A C++ kernel, as PyTorch's own kernel profiling names it.
    } else if (slice_take_prefix(&parts.name, "aoti_torch_")) {
        parts.name = shim_operator(parts.name);
    } else if (!slice_take_suffix(&parts.name, ".kd")) { // ROCm's kernel descriptors.
        if (take_any_prefix(&parts.name, "extern_kernels. at::_ops:: at::") ||
            slice_split(name, "::", &parts.space, &parts.name)) {
            slice_take_suffix(&parts.name, "_out");
        } else {
            slice_take_prefix(&parts.name, "torch.ops.");
            slice_split(parts.name, ".", &parts.space, &parts.name);
        }
        slice_split(parts.name, ".", &parts.name, NULL);
    }
    if (slice_is(parts.space, "aten"))
        parts.space.length = 0;
    return parts;
}

text_id call_token(struct symbols *symbols, struct slice name)
{
    if (slice_has(name, "(") || slice_has(name, "<")) // A C++ signature, not an operator.
        return text_intern(symbols, name);
    struct operator_name parts = split_name(name);
    if (!parts.space.length) {
        // Inductor's own helpers, by the operator that they call.
        if (slice_is_any(parts.name, "bias_addmm addmm_dtype"))
            parts.name = slice_of("addmm");
        else if (slice_is_any(parts.name, "mm_dtype bmm_dtype"))
            slice_take_suffix(&parts.name, "_dtype");
        return text_intern(symbols, parts.name);
    }
    SCOPED_FREE char *token =
        format_text("%.*s::%.*s", SLICE_ARGS(parts.space), SLICE_ARGS(parts.name));
    return text_intern_string(symbols, token);
}

bool is_elementwise_kernel(struct slice name)
{
    return slice_has(name, "elementwise_kernel");
}

bool is_generated_name(struct slice name)
{
    return slice_starts(name, "triton_") || slice_starts(name, "cpp_") ||
           (slice_starts(name, "graph_") && slice_has(name, "_cpp_"));
}

static bool is_view(struct slice name)
{
    return slice_is_any(name, "view _unsafe_view reshape _reshape_alias permute t transpose expand "
                              "slice select squeeze unsqueeze split split_with_sizes unbind chunk "
                              "as_strided alias detach getitem flatten narrow view_as_real "
                              "view_as_complex sym_size sym_stride set_ resize_ empty "
                              "empty_strided empty_like");
}

enum family operator_family(struct slice name)
{
    struct operator_name parts = split_name(name);
    name = parts.name;
    if (slice_is(name, "wait_tensor") || (!parts.space.length && is_view(name)))
        return FAMILY_IDLE;
    if (slice_has(parts.space, "c10d"))
        return FAMILY_COLLECTIVE;
    if (slice_has_any(name, "attention"))
        return FAMILY_ATTENTION;
    if (slice_has_any(name, "convolution conv1d conv2d conv3d"))
        return FAMILY_CONVOLUTION;
    if (slice_is_any(name, "mm addmm bmm baddbmm addbmm mv addmv matmul linear einsum bias_addmm "
                           "_scaled_mm _int_mm _grouped_mm _scaled_grouped_mm _linear_pointwise "
                           "_mkl_linear _weight_int8pack_mm _weight_int4pack_mm"))
        return FAMILY_PRODUCT;
    return FAMILY_OTHER;
}

enum family kernel_family(struct slice name)
{
    if (slice_has_any(name, "splitKreduce split_k_reduce PostGSU"))
        return FAMILY_EPILOGUE;
    if (slice_starts(name, "Memset"))
        return FAMILY_PROLOGUE;
    if (slice_has_any(name, "nccl rccl"))
        return FAMILY_COLLECTIVE;
    if (slice_has_any(name, "flash fmha attn attention sdpa"))
        return FAMILY_ATTENTION;
    if (slice_has_any(name, "fprop dgrad wgrad winograd convolve _conv_ conv2d igemm miopen"))
        return FAMILY_CONVOLUTION;
    if (slice_has_any(name, "gemm gemv nvjet Cijk_"))
        return FAMILY_PRODUCT;
    return FAMILY_OTHER;
}

uint32_t operator_weight(struct slice name)
{
    enum family family = operator_family(name);
    if (family != FAMILY_OTHER)
        return family == FAMILY_IDLE ? WEIGHT_VIEW : WEIGHT_PRODUCT;
    name = split_name(name).name;
    if (slice_has_any(name, "getitem"))
        return WEIGHT_VIEW;
    if (slice_has_any(name, "softmax norm pool scatter index_put embedding") ||
        slice_is_any(name, "sum mean var var_mean std amax amin max min argmax argmin prod any all "
                           "cumsum cumprod sort topk logsumexp"))
        return WEIGHT_REDUCTION;
    if (slice_is_any(name, "exp exp2 expm1 log log2 log1p pow sqrt rsqrt sin cos tan tanh atan "
                           "atan2 sinh cosh asin acos erf erfc erfinv lgamma digamma sigmoid gelu "
                           "silu inductor_random"))
        return WEIGHT_TRANSCENDENTAL;
    return WEIGHT_POINTWISE;
}

/* The libraries', then vLLM's, SGLang's and AITER's own, DeepEP's and MoRI's expert exchange,
 * Transformer Engine's userbuffers, what kernels of their kind are called, and
 * XLA's instructions.
 */
static const char collective_words[] =
    "nccl rccl mscclpp deep_ep:: cross_device_reduce quickreduce "
    "::ep::internode ::ep::intranode EpDispatch EpCombine userbuffers nvshmem "
    "all_reduce allreduce all_gather allgather reduce_scatter reducescatter all_to_all alltoall "
    "all-reduce all-gather reduce-scatter all-to-all collective-permute";

bool is_send_receive(struct slice kernel)
{
    return slice_has_any(kernel, "sendrecv");
}

bool is_collective(struct slice name, bool on_device)
{
    if (on_device) // A generated kernel is also named after the collective that it prepares for.
        return !is_generated_name(name) && slice_has_any(name, collective_words);
    return slice_has(name, "c10d") && operator_family(name) == FAMILY_COLLECTIVE;
}

enum activity launch_activity(const struct symbols *symbols, const struct event *event,
                              struct table *known)
{
    if (event->category == CATEGORY_MEMCPY || event->category == CATEGORY_MEMSET)
        return ACTIVITY_COPY;
    if (table_get(known, event->name) == NONE) {
        struct slice name = text_get(symbols, event->name);
        table_put(known, event->name,
                  slice_starts(name, "copy-start") || slice_starts(name, "copy-done")
                      ? ACTIVITY_COPY // XLA's
                  : is_collective(name, event->category == CATEGORY_KERNEL) ? ACTIVITY_COMMUNICATION
                                                                            : ACTIVITY_COMPUTE);
    }
    return table_get(known, event->name);
}

bool uses_tf32(struct slice name, struct slice code)
{
    return slice_has_any(name, "tf32 tensorop 1688gemm xf32 _mx_") || slice_starts(name, "nvjet") ||
           slice_has(code, "ALLOW_TF32 : tl.constexpr = True") ||
           slice_has(code, "allow_tf32=True");
}

uint32_t instruction_weight(struct slice opcode)
{
    if (slice_is_any(opcode,
                     "parameter constant bitcast reshape broadcast iota tuple get-tuple-element"))
        return WEIGHT_VIEW;
    if (slice_is_any(opcode, "dot ragged-dot scaled-dot convolution custom-call fft"))
        return WEIGHT_PRODUCT;
    if (slice_is_any(opcode, "reduce reduce-window select-and-scatter scatter sort"))
        return WEIGHT_REDUCTION;
    return slice_is_any(opcode, "exponential exponential-minus-one log log-plus-one logistic power "
                                "sqrt rsqrt cbrt sine cosine tan tanh atan2 erf")
               ? WEIGHT_TRANSCENDENTAL
               : WEIGHT_POINTWISE;
}

bool is_gpu_only_operator(struct slice name)
{
    return slice_has_any(
        name, "cudnn miopen nccl triton_ cudagraph _efficient_attention aten::record_stream");
}

/* The CPU's matmuls call resolve_conj. */
bool is_cpu_only_operator(struct slice name)
{
    return slice_has_any(name, "aten::resolve_conj mkldnn onednn _for_cpu cpp_fused slow_conv");
}
