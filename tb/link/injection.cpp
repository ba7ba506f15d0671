// Short runs of two ends under hostile traffic both ways, with one fault in each. injection.py describes
// the faults, and gives the settings. Each run that fails prints a line.
#include "ends.h"
#include "hostile_flow.h"

namespace {

enum Fault { WRONG_BIT, RESET, TWO_RESETS, WRONG_PAIR, BURST, SLIP, FORGED_TRAINING, DEAD_LINE, DEAD_CLOCK };

class Run {
public:
    // The traffic depends on the seed alone. The fault strikes `victim`, `at` cycles after both ends are up.
    Run(const Numbers& settings, const Recording& recording, End victim, int64_t at)
        : settings_(settings),
          ends_(settings),
          fault_(Fault(get("fault"))),
          victim_(victim),
          at_(at),
          width_(get("word_width")),
          random_(mix(get("seed")) + 2 * at + victim),
          lane_(random_.below(ends_.lanes())),
          arrived_(ends_.lanes()),
          flows_{HostileFlow(ends_.models[NEAR], ends_.models[FAR], recording, get("max_payload"), get("seed")),
                 HostileFlow(ends_.models[FAR], ends_.models[NEAR], recording, get("max_payload"), ~get("seed"))} {
        ends_.stopped_lane = lane_;
        ends_.tamper = [this](End to, size_t lane, Word word) { return to == victim_ ? arriving(lane, word) : word; };
    }

    void run(Numbers& totals) {
        until([&] { return both_up(); }, "the link never came up");
        came_up_ = arrived_[0].size();
        wait(at_);
        strike();
        for (HostileFlow& flow : flows_) flow.go_on();
        ending_ = true;
        until([&] { return flows_[NEAR].is_done() && flows_[FAR].is_done() && both_up(); }, "the link hangs");
        wait(2 * get("round_trip"));
        Numbers counters = ends_.counters();
        const HostileFlow &out = flows_[NEAR], &back = flows_[FAR];
        counters["delivered"] = {back.frames_received, out.frames_received};
        counters["lost"] = {back.lost, out.lost};
        counters["cut_short"] = {back.cut_short, out.cut_short};
        for (const auto& [name, ends] : counters) {
            totals[name].resize(2);
            for (const End end : {NEAR, FAR}) totals[name][end] += ends[end];
        }
    }

private:
    int64_t get(const char* name) const { return setting(settings_, name); }
    std::array<Pin, 2> at_both(const char* name) const { return {ends_.models[NEAR].pin(name), ends_.models[FAR].pin(name)}; }
    bool is_up(End end) const { return ups_[end].get(); }
    bool both_up() const { return is_up(NEAR) && is_up(FAR); }
    Word mask() const { return word_mask(width_); }

    void strike() {
        if (fault_ == RESET || fault_ == TWO_RESETS || fault_ == FORGED_TRAINING) return reset();
        if (fault_ == DEAD_LINE || fault_ == DEAD_CLOCK) return unplug();
        if (fault_ == SLIP) lag_bits_ = get("block_bits") * (1 + random_.below(3));
        if (fault_ == WRONG_BIT) flips_ = WordPair(1) << random_.below(width_);
        if (fault_ == WRONG_PAIR) flips_ = WordPair(3) << random_.below(width_);
        if (fault_ == BURST) flips_ = burst();
        // A slip is undone later, so that blocks are first repeated and then left out.
        wait(get("round_trip") * (fault_ == SLIP ? 5 : 1));
        lag_bits_ = 0;
    }

    // Up to 64 bits.
    WordPair burst() {
        const uint64_t noise = random_.next();
        return width_ > 32 ? WordPair(noise) << random_.below(width_) : noise << random_.below(width_);
    }

    void reset() {
        for (HostileFlow& flow : flows_) flow.expect_losses();
        resetting_[victim_] = reset_length();
        if (fault_ == FORGED_TRAINING) forged_ = came_up_ - random_.below(std::min(came_up_, 2 * get("round_trip")));
        if (fault_ == TWO_RESETS) {
            wait(random_.below(random_.below(4) ? 4 * get("round_trip") : 8));
            resetting_[random_.below(2)] = reset_length();
        }
        until([&] { return !resetting_[NEAR] && !resetting_[FAR]; }, "");
        if (spares_link_) wait(8);  // for the reset to cross
        until([&] { return both_up(); }, "the link never came back");
        for (HostileFlow& flow : flows_) flow.expect_all();
    }

    int64_t reset_length() { return 1 + random_.below(1 << 3 * random_.below(4)); }

    void unplug() {
        const Word patterns[] = {0, ~Word(0), ~Word(0) / 3 * 2, ~Word(0) / 3, arrived_[lane_].back()};
        pattern_ = patterns[random_.below(5)], noisy_ = random_.below(4) == 0;
        (fault_ == DEAD_LINE ? dead_ : ends_.rx_clock_stopped[victim_]) = true;
        wait(get("noticing"));
        for (int64_t left = random_.below(1000); left >= 0; --left, step()) {
            if (is_up(NEAR) || is_up(FAR)) throw CheckFailed("link_up is high on a dead line");
        }
        dead_ = ends_.rx_clock_stopped[victim_] = false;
    }

    // What the victim's receiver gets in place of `word`.
    Word arriving(size_t lane, Word word) {
        std::vector<Word>& arrived = arrived_[lane];
        arrived.push_back(word);
        // Each word sent while its sender was up is replaced, which is more than any payload could do.
        if (forged_ && now_ - last_up_[!victim_] <= get("wire_delay")) return arrived[forged_ += lane == 0];
        if (lane != lane_) return word;
        if (dead_) return (noisy_ ? random_.next() : pattern_) & mask();
        if (lag_bits_) {
            const size_t from = arrived.size() - 1 - lag_bits_ / width_;
            word = lagged(arrived[from - 1], arrived[from], width_, lag_bits_ % width_);
        }
        return (word ^ std::exchange(flips_, flips_ >> width_)) & mask();
    }

    void wait(int64_t cycles) {
        while (cycles-- > 0) step();
    }

    template <typename Done>
    void until(Done done, const char* complaint) {
        for (int64_t left = get("patience"); !done(); step()) {
            if (left-- == 0) throw CheckFailed(complaint);
        }
    }

    void step() {
        ends_.step([&](End end) { drive(end); }, [&](End end) { sample(end); });
        ++now_;
        if (!is_up(End(!victim_)) && now_ - last_up_[!victim_] > get("wire_delay")) forged_ = 0;
    }

    void drive(End end) {
        const bool runs = resetting_[end] == 0;
        resets_[end].set(runs || spares_link_);
        user_resets_[end].set(runs || spares_user_);
        ends_.reset_receiver(end, !runs && !keeps_receiver_);
        if (!runs && !spares_user_) flows_[end].reset_source(), flows_[!end].reset_sink();
        flows_[end].drive_source(runs && (!ending_ || flows_[end].wants_more()));
        flows_[!end].drive_sink();
    }

    void sample(End end) {
        if (is_up(end)) last_up_[end] = now_;
        const bool was_reset = resetting_[end] && !spares_user_;
        resetting_[end] -= resetting_[end] > 0;
        if (was_reset) return;
        flows_[end].sample_source();
        flows_[!end].sample_sink();
    }

    const Numbers& settings_;
    Ends ends_;
    const Fault fault_;
    const End victim_;
    const int64_t at_, width_;
    Random random_;
    const size_t lane_;
    std::vector<std::vector<Word>> arrived_;
    std::array<HostileFlow, 2> flows_;  // by the end that sends
    const std::array<Pin, 2> ups_ = at_both("link_up"), resets_ = at_both("aresetn"), user_resets_ = at_both("user_aresetn");
    const bool keeps_receiver_ = random_.below(2);  // whether a reset leaves out rx_resetn
    const int left_out_ = user_resets_[NEAR].width() ? random_.below(3) : 0;
    const bool spares_link_ = left_out_ == 1, spares_user_ = left_out_ == 2;  // aresetn, or user_aresetn
    std::array<int64_t, 2> resetting_{}, last_up_{};
    int64_t now_ = 0, came_up_ = 0, forged_ = 0, lag_bits_ = 0;
    WordPair flips_ = 0;
    Word pattern_ = 0;
    bool dead_ = false, noisy_ = false, ending_ = false;
};

}  // namespace

int main(int count, char** arguments) {
    const Numbers settings = read_settings({arguments + 1, arguments + count});
    Numbers totals;
    Recording recording;
    for (const auto& [name, bytes] : settings) {
        if (name.rfind("packet", 0) == 0) recording.packets.emplace_back(bytes.begin(), bytes.end());
        if (name.rfind("dllp", 0) == 0) recording.dllps.emplace_back(bytes.begin(), bytes.end());
    }
    for (const int64_t at : settings.at("cycles")) {
        for (const End victim : {NEAR, FAR}) {
            try {
                Run(settings, recording, victim, at).run(totals);
            } catch (const CheckFailed& failure) {
                std::cerr << "cycle " << at << ", " << (victim == NEAR ? "near" : "far") << " end: " << failure.what() << "\n";
            }
        }
    }
    std::cerr << to_json(totals) << "\n";
}
