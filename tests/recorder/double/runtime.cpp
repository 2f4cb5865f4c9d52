// Built as libcudart.so: what nvcc's code for `kernel<<<...>>>()` calls. Its arguments go unread.
#include <map>

#include "fake_gpu.h"

static std::map<const void *, const char *> &kernel_names()
{
    static std::map<const void *, const char *> names;
    return names;
}

extern "C" {

void *__cudaRegisterFatBinary(void *binary)
{
    return binary;
}

void __cudaRegisterFatBinaryEnd()
{
}

void __cudaUnregisterFatBinary()
{
}

void __cudaInitModule()
{
}

void __cudaRegisterFunction(void *, const void *function, const char *name)
{
    kernel_names()[function] = name;
}

int __cudaPushCallConfiguration()
{
    return 0;
}

int __cudaPopCallConfiguration()
{
    return 0;
}

int __cudaGetKernel(const void **kernel, const void *function)
{
    *kernel = function;
    return 0;
}

int cudaLaunchKernel(const void *function)
{
    gpu_init();
    gpu_launch(kernel_names().at(function), 1000);
    return 0;
}

int __cudaLaunchKernel(const void *function)
{
    return cudaLaunchKernel(function);
}
}
