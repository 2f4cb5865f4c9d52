// The limit that kblame is measured against: simdjson parses a file and nothing is done with it.
// With a second argument, it prints the seconds of a second parse, with everything in memory.
#include <chrono>
#include <cstdio>

#include <simdjson.h>

int main(int argc, char **argv)
{
    simdjson::padded_string text;
    simdjson::dom::parser parser;
    if (argc < 2 || simdjson::padded_string::load(argv[1]).get(text) || parser.parse(text).error())
        return 1;
    if (argc == 2)
        return 0;
    auto start = std::chrono::steady_clock::now();
    bool failed = parser.parse(text).error();
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::printf("%f\n", taken.count());
    return failed;
}
