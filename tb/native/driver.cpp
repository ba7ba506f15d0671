// Makes traffic, keeps time, and watches for deadlock.
//
// Standard input has a line for each setting: its name, a count, and that many whole numbers. Standard
// output gets a binary `Packet` for each delivery. Standard error gets one JSON object at the end, or
// else a message, with exit status 1, if the hardware failed a check.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <deque>
#include <iostream>
#include <limits>

#include "fabric.h"

std::string describe(const Packet& packet) {
    using std::to_string;
    return "the packet of " + to_string(packet.flits) + " flits from " + to_string(packet.source) + " to " +
           to_string(packet.dest) + " (created in cycle " + to_string(packet.created) + ")";
}

namespace {

constexpr int64_t NEVER = std::numeric_limits<int64_t>::max();
constexpr double FRACTION = 0x1p-52;  // the unit in which settings give a probability
constexpr size_t PACKETS_NAMED = 8;   // in the report of a deadlock

// A source's packets, one after another. They do not depend on what the hardware does with them.
class Generator {
public:
    Generator(const Numbers& settings, int64_t source)
        : random_(mix(settings.at("seed")[0]) + source),
          source_(source),
          flits_(settings.at("flits")[0]),
          favourite_(settings.at("favourites")[source]),
          destinations_(settings.at("destinations")[0]),
          periodic_(settings.at("periodic")[0]),
          rate_(settings.at("load")[0] * FRACTION / flits_),
          favourite_share_(settings.at("favourite_share")[0] * FRACTION) {}

    Packet next() {
        if (periodic_) {
            cycle_ = std::floor(made_++ / rate_);
        } else {  // the gap between successes of a trial in each cycle is geometric
            cycle_ += 1 + (rate_ < 1 ? std::floor(std::log1p(-random_.unit()) / std::log1p(-rate_)) : 0);
        }
        const int64_t dest = random_.unit() < favourite_share_ ? favourite_ : random_.below(destinations_);
        return {source_, dest, flits_, cycle_ < 0x1p62 ? int64_t(cycle_) : NEVER, -1, -1, -1};
    }

private:
    Random random_;
    int64_t source_, flits_, favourite_, destinations_;
    bool periodic_;
    double rate_, favourite_share_;
    double cycle_ = -1, made_ = 0;
};

class Driver final : public Sources {
public:
    explicit Driver(const Numbers& settings)
        : start_(settings.at("warmup")[0]),
          end_(start_ + settings.at("cycles")[0]),
          drain_end_(end_ + settings.at("drain")[0]),
          patience_(settings.at("patience")[0]),
          listed_(settings.at("favourites").size()) {
        sink_ready_ = settings.at("sink_ready")[0] * FRACTION;
        random_ = Random(~settings.at("seed")[0]);
        if (const auto list = settings.find("packets"); list != settings.end()) {
            for (auto row = list->second.begin(); row != list->second.end(); row += 4) {
                listed_.at(row[0]).push_back({row[0], row[1], row[2], row[3], -1, -1, -1});
            }
        } else {
            for (size_t source = 0; source < listed_.size(); ++source) generators_.emplace_back(settings, source);
        }
        for (size_t source = 0; source < listed_.size(); ++source) heads_.push_back(next_packet(source));
    }

    // Returns whether every packet created before the end of the measured cycles arrived in time.
    bool run(Fabric& fabric) {
        while (now < end_ || (now < drain_end_ && !drained())) step(fabric);
        const bool in_time = drained();
        for (Packet& head : heads_) head.created = NEVER;
        while (under_way_ > 0) step(fabric);  // so that a packet that was lost cannot hide in the design
        return in_time;
    }

    Packet take(size_t source) override {
        const Packet packet = heads_[source];
        heads_[source] = next_packet(source);
        ++under_way_;
        early_under_way_ += packet.created < end_;
        return packet;
    }

    void deliver(Packet packet) override {
        packet.delivered = now;
        --under_way_;
        early_under_way_ -= packet.created < end_;
        if (std::fwrite(&packet, sizeof packet, 1, stdout) != 1) throw std::runtime_error("nobody is reading");
    }

private:
    Packet next_packet(size_t source) {
        if (!generators_.empty()) return generators_[source].next();
        if (listed_[source].empty()) return {0, 0, 0, NEVER, -1, -1, -1};
        const Packet packet = listed_[source].front();
        listed_[source].pop_front();
        return packet;
    }

    bool drained() const {
        const auto is_early = [&](const Packet& head) { return head.created < end_; };
        return early_under_way_ == 0 && std::none_of(heads_.begin(), heads_.end(), is_early);
    }

    void step(Fabric& fabric) {
        measuring = now >= start_ && now < end_;
        if (fabric.step(*this) || under_way_ == 0) last_progress_ = now;
        if (now - last_progress_ > patience_) throw CheckFailed(stall_report(fabric));
        ++now;
    }

    std::string stall_report(Fabric& fabric) const {
        std::vector<Packet> packets = fabric.under_way();
        std::sort(packets.begin(), packets.end(), [](auto& a, auto& b) { return a.created < b.created; });
        std::string report = "deadlock or loss: no flit has gone in or out since cycle " +
                             std::to_string(last_progress_) + ", with " + std::to_string(packets.size()) +
                             " packets under way. The oldest:";
        packets.resize(std::min(packets.size(), PACKETS_NAMED));
        for (const Packet& packet : packets) report += "\n  " + describe(packet);
        return report + "\n" + fabric.explain_stall();
    }

    const int64_t start_, end_, drain_end_, patience_;
    std::vector<std::deque<Packet>> listed_;
    std::vector<Generator> generators_;
    int64_t under_way_ = 0, early_under_way_ = 0, last_progress_ = 0;
};

Numbers read_settings() {
    Numbers settings;
    std::string name;
    size_t count;
    while (std::cin >> name >> count) {
        settings[name].resize(count);
        for (int64_t& value : settings[name]) std::cin >> value;
    }
    return settings;
}

std::string to_json(const Numbers& numbers) {
    std::string text;
    for (const auto& [name, values] : numbers) {
        text += (text.empty() ? "\"" : ", \"") + name + "\": [";
        for (size_t i = 0; i < values.size(); ++i) text += (i ? ", " : "") + std::to_string(values[i]);
        text += "]";
    }
    return "{" + text + "}";
}

}  // namespace

int main() {
    const Numbers settings = read_settings();
    std::setvbuf(stdout, nullptr, _IOFBF, 1 << 16);
    Driver driver(settings);
    try {
        const std::unique_ptr<Fabric> fabric = make_fabric(settings);
        const bool drained = driver.run(*fabric);
        std::fprintf(stderr, "\n{\"cycles\": %lld, \"drained\": %s, \"cpu_s\": %.6f, \"counters\": %s}\n",
                     static_cast<long long>(driver.now), drained ? "true" : "false",
                     double(std::clock()) / CLOCKS_PER_SEC, to_json(fabric->counters()).c_str());
    } catch (const CheckFailed& failure) {
        std::fprintf(stderr, "cycle %lld: %s\n", static_cast<long long>(driver.now), failure.what());
        return 1;
    }
}
