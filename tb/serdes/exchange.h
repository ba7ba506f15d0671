// Two ends whose forward lanes pass through another process, a batch of cycles at a time.
//
// The arguments are settings, as name=value. Standard output gets each batch of the near end's words,
// lane by lane within each cycle, and standard input must then bring as many for the far end. When it
// closes instead, standard error gets the counters as JSON.
#pragma once

#include <cstdio>
#include <cstring>
#include <utility>

#include "ends.h"

// `Load` is made from the ends and the settings, and has drive(End), sample(End) and report(Numbers&).
template <typename Load>
int exchange(int argument_count, char** arguments) {
    Numbers settings, counters;
    for (int at = 1; at < argument_count; ++at) {
        const char* equals = std::strchr(arguments[at], '=');
        settings[std::string(arguments[at], equals - arguments[at])] = {std::stoll(equals + 1)};
    }
    Ends ends(settings);
    Load load(ends, settings);
    std::vector<uint32_t> words(setting(settings, "batch") * ends.lanes());
    size_t next = 0;
    ends.channel = [&](size_t, uint32_t word) { return std::exchange(words[next++], word); };
    try {
        do {
            for (next = 0; next < words.size();) {
                ends.step([&](End end) { load.drive(end); }, [&](End end) { load.sample(end); });
            }
            std::fwrite(words.data(), sizeof words[0], words.size(), stdout);
            std::fflush(stdout);
        } while (std::fread(words.data(), sizeof words[0], words.size(), stdin) == words.size());
    } catch (const CheckFailed& failure) {
        std::fprintf(stderr, "%s\n", failure.what());
        return 1;
    }
    ends.count(&counters);
    load.report(counters);
    const char* separator = "{";
    for (const auto& [name, values] : counters) {
        std::fprintf(stderr, "%s\"%s\": [%lld, %lld]", separator, name.c_str(), (long long)values[NEAR],
                     (long long)values[FAR]);
        separator = ", ";
    }
    std::fprintf(stderr, "}\n");
    return 0;
}
