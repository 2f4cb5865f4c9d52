/* Built as libcuda.so.1: the one thing that the driver does for an injection library. */
#include <dlfcn.h>
#include <stdlib.h>

int cuInit(unsigned flags);

int cuInit(unsigned flags)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
    return flags || (path && (!initialize || initialize() != 1));
}
