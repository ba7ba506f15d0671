// Follows flits over the links of a network, by watching the wires between routers.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "fabric.h"

// A row of the counters `crossings` and `queued`: `Crossing` in tb/noc/crossings.py.
struct Crossing {
    int64_t cycle, node, side, channel, source, place, tag, is_head, is_tail;
};

class Tracer {
public:
    // With a `followed_source`, each crossing of its flits is kept. Otherwise only those that are still queued.
    Tracer(size_t links, int64_t followed_source) : links_(links), followed_source_(followed_source) {}

    // What link `index` shows in cycle `now`. `source` and `tag` are of the header of the cycle before.
    void watch(int64_t now, size_t index, uint32_t channels, uint32_t header, int64_t source, int64_t tag) {
        Link& link = links_[index];
        if (link.awaits_body) {
            Channel& channel = link.channels[link.latest.channel];
            if (link.latest.is_head) channel.tag = tag;
            link.latest.source = source;
            link.latest.tag = channel.tag;
            channel.queued.push_back(link.latest);
            channel.latest = link.latest;
            if (source == followed_source_) append(crossings_, link.latest);
        }
        link.awaits_body = channels != 0;
        if (!link.awaits_body) return;
        const int64_t channel = __builtin_ctz(channels);
        const bool is_head = link.channels[channel].latest.is_tail;
        link.latest = {now, int64_t(index / 4), int64_t(index % 4), channel, 0, header >> 1, 0, is_head, header & 1};
    }

    // The far end of link `index` has freed a slot in each of these channels.
    void credit(size_t index, uint32_t channels) {
        for (; channels; channels &= channels - 1) {
            std::deque<Crossing>& queued = links_[index].channels[__builtin_ctz(channels)].queued;
            if (queued.empty()) throw CheckFailed("a router returned a credit for an empty channel");
            queued.pop_front();
        }
    }

    // `queued` has the flits in each channel, front first; `holders`, the last flit of each unfinished packet.
    void report(Numbers& counters) const {
        counters["crossings"] = crossings_;
        auto &queued = counters["queued"], &holders = counters["holders"];
        for (const Link& link : links_) {
            for (const auto& [number, channel] : link.channels) {
                for (const Crossing& flit : channel.queued) append(queued, flit);
                if (!channel.latest.is_tail) append(holders, channel.latest);
            }
        }
    }

private:
    struct Channel {
        std::deque<Crossing> queued;
        Crossing latest{0, 0, 0, 0, 0, 0, 0, 0, true};
        int64_t tag = 0;  // of the packet that holds it
    };
    struct Link {
        std::map<int64_t, Channel> channels;
        Crossing latest{};
        bool awaits_body = false;
    };

    static void append(std::vector<int64_t>& rows, const Crossing& c) {
        rows.insert(rows.end(), {c.cycle, c.node, c.side, c.channel, c.source, c.place, c.tag, c.is_head, c.is_tail});
    }

    std::vector<Link> links_;
    const int64_t followed_source_;
    std::vector<int64_t> crossings_;
};
