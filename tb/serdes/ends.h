// Two copies of a SerDes or a link, joined by lanes, and each on a clock of its own if it can be.
#pragma once

#include <array>
#include <functional>
#include <iostream>
#include <utility>

#include "model.h"
#include "wire.h"

enum End { NEAR, FAR };

class Ends {
public:
    std::array<Model, 2> models;
    // If set, it carries each word from the near end in place of the lanes.
    std::function<Word(size_t lane, Word word)> channel;
    // If set, it may change each word as it arrives at an end.
    std::function<Word(End to, size_t lane, Word word)> tamper;
    std::array<bool, 2> rx_clock_stopped{};
    size_t stopped_lane = 0;  // whose clock that is, if each has its own

    explicit Ends(const Numbers& settings)
        : far_period_(PERIOD + setting(settings, "ppm")),
          user_period_(PERIOD + setting(settings, "user_ppm")),
          phases_(~setting(settings, "seed")) {
        Random seeds(setting(settings, "seed"));
        for (const End end : {NEAR, FAR}) {
            Side& side = sides_[end];
            side.clock = models[end].pin("aclk");
            side.user_clock = models[end].pin("user_aclk");
            const bool faulty = end == NEAR || setting(settings, "both_ways");
            for (size_t lane = 0; models[end].has(lane_pin(lane, "tx")); ++lane) {
                side.tx.push_back(models[end].pin(lane_pin(lane, "tx")));
                side.rx.push_back(models[end].pin(lane_pin(lane, "rx")));
                side.lanes.emplace_back(settings, side.tx[lane].width(), faulty, seeds.next());
                const std::string own = lane_pin(lane, "rx"), stem = models[end].has(own + "_clk") ? own : "rx";
                if (lane == 0 || stem == own) {
                    side.rx_clocks.push_back({models[end].pin(stem + "_clk"), models[end].pin(stem + "_resetn")});
                }
            }
        }
        for (const bool released : {false, true}) {
            for (const End end : {NEAR, FAR}) {
                for (const char* reset : {"aresetn", "user_aresetn"}) models[end].pin(reset).set(released);
                reset_receiver(end, !released);
            }
            for (int cycle = 0; !released && cycle < 4; ++cycle) tick({true, true}, [](End) {}, [](End) {});
        }
    }

    size_t lanes() const { return sides_[NEAR].tx.size(); }

    void reset_receiver(End end, bool held) const {
        for (const RxClock& clock : sides_[end].rx_clocks) clock.reset.set(!held);
    }

    // One cycle of the near end's clock, and the far end's cycles that end within it: mostly one.
    // For each, `drive(end)` sets the inputs, and `sample(end)` sees the outputs just before the edge.
    // If an end has a user clock, they are called for the cycles of that.
    template <typename Drive, typename Sample>
    void step(Drive drive, Sample sample) {
        for (far_due_ -= PERIOD; far_due_ + far_period_ < 0; far_due_ += far_period_) {
            tick({false, true}, drive, sample);
        }
        const bool together = far_due_ + far_period_ == 0;
        if (together) far_due_ = 0;
        tick({true, together}, drive, sample);
    }

    // Steps until `pin` has been high at both ends for a cycle's edge.
    void bring_up(const std::string& pin, int64_t patience) {
        const Pin near = models[NEAR].pin(pin), far = models[FAR].pin(pin);
        for (bool up = false; !up;) {
            if (patience-- == 0) throw CheckFailed("the two ends never came up");
            up = near.get() && far.get();
            step([](End) {}, [](End) {});
        }
    }

    // Each `count_` pin, as {near, far}.
    Numbers counters() const {
        Numbers found;
        for (const auto& [name, pin] : models[NEAR].pins()) {
            if (name.rfind("count_", 0) == 0) found[name.substr(6)] = {at(NEAR, name), at(FAR, name)};
        }
        return found;
    }

private:
    static constexpr int64_t PERIOD = 1'000'000;

    struct RxClock {
        Pin pin, reset;
        bool is_late = false;  // whether its edge comes just after the other clocks', or else with them
    };

    struct Side {
        Pin clock, user_clock;
        int64_t user_due = 0;
        std::vector<RxClock> rx_clocks;
        std::vector<Pin> tx, rx;
        std::vector<Lane> lanes;
    };

    static std::string lane_pin(size_t lane, const std::string& direction) {
        return (lane < 10 ? "lane0" : "lane") + std::to_string(lane) + "_" + direction;
    }

    int64_t at(End end, const std::string& pin) const { return models[end].pin(pin).get(); }

    // An end's clock is also the recovered clock of the other.
    template <typename Drive, typename Sample>
    void tick(std::array<bool, 2> ticking, Drive drive, Sample sample) {
        std::array<bool, 2> streaming = ticking;
        for (const End end : {NEAR, FAR}) {
            if (!ticking[end]) continue;
            Side& side = sides_[end];
            for (size_t lane = 0; lane < lanes(); ++lane) {
                const Word word = side.tx[lane].get();
                const Word arriving = channel && end == NEAR ? channel(lane, word) : side.lanes[lane].carry(word);
                sides_[!end].rx[lane].set(tamper ? tamper(End(!end), lane, arriving) : arriving);
            }
            if (side.user_clock.width()) streaming[end] = catch_up_user(end, drive, sample);
            if (streaming[end]) drive(end);
        }
        for (const End end : {NEAR, FAR}) {
            models[end].settle();
            if (streaming[end]) sample(end);
            sides_[end].clock.set(ticking[end]);
            sides_[end].user_clock.set(streaming[end]);
            if (ticking[!end]) raise_rx_clocks(end, false);
            models[end].eval();
            if (ticking[!end] && raise_rx_clocks(end, true)) models[end].eval();
        }
    }

    // Runs the user clock's cycles that end within this one of `aclk`. Returns whether one more ends with it.
    template <typename Drive, typename Sample>
    bool catch_up_user(End end, Drive drive, Sample sample) {
        Side& side = sides_[end];
        for (side.user_due += PERIOD; side.user_due >= 2 * user_period_; side.user_due -= user_period_) {
            drive(end);
            models[end].settle();
            sample(end);
            side.user_clock.set(true);
            models[end].eval();
        }
        const bool together = side.user_due >= user_period_;
        side.user_due -= together * user_period_;
        return together;
    }

    // Those that are `late`, or the others. The lanes' clocks wander to either side of each other, so that
    // a crossing now and then takes a cycle more or less. Returns whether any was raised.
    bool raise_rx_clocks(End end, bool late) {
        std::vector<RxClock>& clocks = sides_[end].rx_clocks;
        bool raised = false;
        for (size_t lane = 0; lane < clocks.size(); ++lane) {
            RxClock& clock = clocks[lane];
            if (!late && clocks.size() > 1 && phases_.below(16) == 0) clock.is_late ^= true;
            if (clock.is_late != late || (rx_clock_stopped[end] && lane == stopped_lane % clocks.size())) continue;
            clock.pin.set(raised = true);
        }
        return raised;
    }

    std::array<Side, 2> sides_;
    int64_t far_period_, user_period_, far_due_ = 0;
    Random phases_;
};

// A DUT adapter over two ends, which reports what their counters counted in the measured cycles.
class EndsDutAdapter : public Fabric {
public:
    explicit EndsDutAdapter(const Numbers& settings) : ends_(settings) {}

    Numbers counters() override {
        watch(false);
        return counted_;
    }

protected:
    // The counters as they stand. A subclass may add its own.
    virtual Numbers snapshot() const { return ends_.counters(); }

    void watch(bool measuring) {
        if (measuring == measuring_) return;
        measuring_ = measuring;
        const Numbers before = std::exchange(counted_, snapshot());
        for (const auto& [name, ends] : before) {
            for (const End end : {NEAR, FAR}) {
                int64_t& count = counted_[name][end];
                count = count < ends[end] ? uint32_t(count - ends[end]) : count - ends[end];  // the RTL's wrap
            }
        }
    }

    Ends ends_;

private:
    Numbers counted_;
    bool measuring_ = false;
};
