/* Fatbins, and the cubins in them. */
#include "symbolize/cubin.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice bytes = {(const char *)data, size};
    SCOPED_BUFFER(kernels);
    error_destroy(slice_starts(bytes, ELFMAG) ? cubin_list_kernels("input", bytes, &kernels)
                                              : fatbins_list_kernels("input", bytes, &kernels));
    return 0;
}
