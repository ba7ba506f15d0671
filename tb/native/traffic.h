// Where the driver's packets come from: drawn at random, or read from a list.
#pragma once

#include <cmath>
#include <deque>
#include <limits>

#include "fabric.h"

constexpr int64_t NEVER = std::numeric_limits<int64_t>::max();
constexpr double FRACTION = 0x1p-52;  // the unit in which settings give a probability
constexpr Packet NO_PACKET{0, 0, 0, NEVER, -1, -1, -1};

// A source's packets, one after another. They do not depend on what the hardware does with them.
class Generator {
public:
    Generator(const Numbers& settings, int64_t source)
        : random_(mix(settings.at("seed")[0]) + source),
          sizes_(settings.at("sizes")),
          size_bounds_(settings.at("size_bounds")),
          source_(source),
          favourite_(settings.at("favourites")[source]),
          destinations_(settings.at("destinations")[0]),
          periodic_(settings.at("periodic")[0]),
          in_turn_(settings.at("in_turn")[0]),
          load_(settings.at("load")[0] * FRACTION),
          burst_ends_(settings.at("burst_ends")[0] * FRACTION),
          favourite_share_(settings.at("favourite_share")[0] * FRACTION) {
        for (size_t i = 0; i < sizes_.size(); ++i) {
            mean_flits_ += sizes_[i] * (size_bounds_[i] - (i ? size_bounds_[i - 1] : 0)) * FRACTION;
        }
    }

    Packet next() {
        if (favourite_ < 0) return NO_PACKET;
        const double created = next_cycle();
        const int64_t dest = next_dest();
        last_flits_ = next_size();
        flits_made_ += last_flits_;
        ++made_;
        return {source_, dest, last_flits_, created < 0x1p62 ? int64_t(created) : NEVER, -1, -1, -1};
    }

private:
    double next_cycle() {
        if (periodic_) return std::floor(flits_made_ / load_);
        if (burst_ends_ == 0) return cycle_ += (made_ > 0) + failures(load_ / mean_flits_);
        // A burst is at the full rate, and the pause after it is as long as the load asks.
        cycle_ += last_flits_;
        if (made_ > 0 && random_.unit() >= burst_ends_) return cycle_;
        const double mean_pause = mean_flits_ / burst_ends_ * (1 / load_ - 1);
        return cycle_ += failures(1 / (1 + mean_pause));
    }

    int64_t next_dest() {
        if (in_turn_) return destinations_ > 1 ? (source_ + 1 + made_ % (destinations_ - 1)) % destinations_ : 0;
        return random_.unit() < favourite_share_ ? favourite_ : random_.below(destinations_);
    }

    int64_t next_size() {
        size_t index = 0;
        if (sizes_.size() == 1) return sizes_[0];
        for (const double draw = random_.unit(); index + 1 < sizes_.size(); ++index) {
            if (draw < size_bounds_[index] * FRACTION) break;
        }
        return sizes_[index];
    }

    // Trials before the first success.
    double failures(double chance) {
        return chance < 1 ? std::floor(std::log1p(-random_.unit()) / std::log1p(-chance)) : 0;
    }

    Random random_;
    const std::vector<int64_t>&sizes_, &size_bounds_;
    int64_t source_, favourite_, destinations_;
    bool periodic_, in_turn_;
    double load_, burst_ends_, favourite_share_, mean_flits_ = 0;
    double cycle_ = 0;
    int64_t made_ = 0, flits_made_ = 0, last_flits_ = 0;
};

// Listed packets. One that needs others to have reached its source is created in the cycle after they have.
class Script {
public:
    Script(const Numbers& settings, size_t sources) : queues_(sources), arrivals_(sources) {
        const int64_t* row = settings.at("packets").data();
        for (const int64_t needs : settings.at("needs")) {
            queues_.at(row[0]).push_back({{row[0], row[1], row[2], row[3], -1, -1, -1}, size_t(needs)});
            row += 4;
        }
    }

    Packet front(size_t source) const {
        if (queues_[source].empty()) return NO_PACKET;
        auto [packet, needs] = queues_[source].front();
        if (needs > arrivals_[source].size()) return NO_PACKET;
        if (needs > 0) packet.created = std::max(packet.created, arrivals_[source][needs - 1] + 1);
        return packet;
    }

    // These two give the new front.
    Packet advance(size_t source) {
        queues_[source].pop_front();
        return front(source);
    }
    Packet arrived(size_t source, int64_t now) {
        arrivals_[source].push_back(now);
        return front(source);
    }

    bool finished() const {
        for (const auto& queue : queues_) {
            if (!queue.empty()) return false;
        }
        return true;
    }

private:
    std::vector<std::deque<std::pair<Packet, size_t>>> queues_;
    std::vector<std::vector<int64_t>> arrivals_;
};
