#include "cupti_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct cupti_functions cupti;

static const int majors[] = {13, 12};

#define MAJOR_COUNT (sizeof(majors) / sizeof(majors[0]))

static void *open_library(const char *toolkit, const char *folder, const char *name, int major,
                          int flags)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof(path), "%s%s%s.so.%d", toolkit, folder, name, major);
    return dlopen(path, RTLD_LAZY | flags);
}

static void *find_loaded(const char *name, int major)
{
    return open_library("", "", name, major, RTLD_NOLOAD);
}

static void *find_installed(int major)
{
    const char *toolkit = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : "/usr/local/cuda";
    void *library = open_library("", "", "libcupti", major, 0);
    if (!library)
        library = open_library(toolkit, "/extras/CUPTI/lib64/", "libcupti", major, 0);
    return library ? library : open_library(toolkit, "/lib64/", "libcupti", major, 0);
}

static void *find_cupti(void)
{
    void *library = NULL;
    for (size_t i = 0; i < MAJOR_COUNT && !library; i++)
        library = find_loaded("libcupti", majors[i]);
    for (size_t i = 0; i < MAJOR_COUNT && !library; i++)
        if (find_loaded("libcudart", majors[i]))
            library = find_installed(majors[i]);
    for (size_t i = 0; i < MAJOR_COUNT && !library; i++)
        library = find_installed(majors[i]);
    return library;
}

const char *cupti_load(void)
{
    // Some releases of CUPTI crash when they are called without one.
    if (!dlopen("libcuda.so.1", RTLD_LAZY))
        return "there is no NVIDIA driver (libcuda.so.1)";
    void *library = find_cupti();
    if (!library)
        return "there is no libcupti.so.13 or libcupti.so.12; add its folder to LD_LIBRARY_PATH";
#define FIND_FUNCTION(name)                                                                        \
    if (!(cupti.name = (__typeof__(cupti.name))dlsym(library, "cupti" #name)))                     \
        return "libcupti lacks cupti" #name;
    CUPTI_FUNCTIONS(FIND_FUNCTION)
#undef FIND_FUNCTION
    return NULL;
}
