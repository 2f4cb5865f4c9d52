// Prints the place of each launch as the symbolizer gets it: a return address, less the load bias,
// less 1. The comments name the lines that the tests expect.
#include <cstdio>
#include <link.h>
#include <stdexcept>
#include <vector>

#include "layers.h"

__attribute__((noinline)) int launch(int size)
{
    Dl_info unused;
    link_map *binary;
    void *caller = __builtin_return_address(0);
    dladdr1(caller, &unused, reinterpret_cast<void **>(&binary), RTLD_DL_LINKMAP);
    return size + std::printf("%#zx\n", reinterpret_cast<size_t>(caller) - binary->l_addr - 1);
}

namespace model
{
__attribute__((visibility("hidden"))) int never_called(int size)
{
    return Block<long>().forward(size) * 3;
}

__attribute__((noinline)) int step(int size)
{
    std::vector<int> sizes(size, 2);
    if (sizes.size() > 100)
        throw std::length_error("too many");
    return Block<float>().forward(sizes.at(0)) + 1; // step
}
} // namespace model

int main(int count, char **) // NOLINT(bugprone-exception-escape): the throw makes a cold part.
{
    auto retry = [count](int size) __attribute__((noinline))
    {
        return attend(size + count) + 1; // lambda
    };
    int total = model::step(count);
    return total + retry(total) < 0;
}
