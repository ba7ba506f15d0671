// A flow whose payloads hold the link's own packets and DLLPs, and whose scoreboard allows for resets.
#pragma once

#include "flow.h"

// What a link once sent. Packet n has the sequence number n.
struct Recording {
    std::vector<Bytes> packets, dllps;
};

class HostileFlow final : public Flow {
public:
    int64_t lost = 0, cut_short = 0;

    HostileFlow(Model& from, Model& to, const Recording& recording, size_t max_payload, uint64_t seed)
        : Flow(from, to),
          recording_(recording),
          max_payload_(max_payload),
          random_(seed),
          sink_ready_(random_.below(2) ? 1 : 0.5) {}

    // Whether every frame that must arrive has done so, and the last three were begun after the fault.
    bool is_done() const { return frames_.empty() && !wants_more(); }
    bool wants_more() const { return begun() < first_owed_ + 3; }

    // The frames begun so far may be lost, and so may later ones until `expect_all` is called.
    void expect_losses() { first_owed_ = NEVER, may_lose_ = true; }
    void expect_all() { first_owed_ = begun(); }
    // After a fault that must lose nothing, this only asks for more frames.
    void go_on() { first_owed_ = may_lose_ ? first_owed_ : begun(); }

    // The source and the sink are reset with their ends. A new frame must not be what ends a cut one, so
    // the source then sometimes waits for that.
    void reset_source() { sent_ = sending_.size(), packets_ = 0, waits_ = random_.below(2); }
    void reset_sink() { received_ = 0, waiting_ = false; }

    void drive_source(bool may_begin) {
        waits_ &= received_ > 0;
        if (can_start() && may_begin && !waits_) begin_frame();
        Flow::drive_source();
    }

    void drive_sink() {
        if (stalls_ == 0 && sink_ready_ < 1 && random_.below(200) == 0) stalls_ = random_.below(300);
        Flow::drive_sink(stalls_ == 0 && random_.unit() < sink_ready_);
        stalls_ -= stalls_ > 0;
    }

private:
    static constexpr size_t NEVER = 1 << 30;
    static constexpr uint32_t HEAD = 0xF4A30000;

    size_t begun() const { return oldest_ + frames_.size(); }

    // Its number, then recorded DLLPs, idles, and packets with about the sequence number that is due.
    void begin_frame() {
        const size_t longest[] = {beat_bytes(), max_payload_, max_payload_, 4 * max_payload_};
        const size_t size = 4 + random_.below(longest[random_.below(4)]);
        const uint32_t number = begun() | HEAD;
        Bytes frame(4);
        std::memcpy(frame.data(), &number, 4);
        while (frame.size() < size) {
            const size_t due = packets_ + frame.size() / max_payload_ + random_.below(3) - 1;
            const Bytes& item = random_.below(2) ? recording_.packets[due % recording_.packets.size()]
                                                 : recording_.dllps[random_.below(recording_.dllps.size())];
            frame.resize(frame.size() + 4 * random_.below(2));
            frame.insert(frame.end(), item.begin(), item.end());
        }
        frame.resize(size);
        packets_ += (size + max_payload_ - 1) / max_payload_;
        start({}, frame);
    }

    // A frame's first word is its number, which shows how many were lost before it.
    bool begin_beat() override {
        if (received_ > 0) {
            const bool is_cut = to_.user.get() && may_lose_ && oldest_ < first_owed_;
            cut_short += is_cut;
            return is_cut;
        }
        uint32_t number;
        std::memcpy(&number, to_.data.bytes(), 4);
        number ^= HEAD;
        if (number >= begun()) throw CheckFailed("a frame came that has no head, or was never sent");
        const std::string name = "frame " + std::to_string(number);
        if (number < oldest_) throw CheckFailed(name + " came again, or out of order");
        if (number > oldest_ && (!may_lose_ || number > first_owed_)) throw CheckFailed("the frame before " + name + " was lost");
        for (; oldest_ < number; ++lost) pop();
        return false;
    }

    const Recording& recording_;
    size_t max_payload_;
    Random random_;
    double sink_ready_;
    size_t packets_ = 0, first_owed_ = 0, stalls_ = 0;
    bool waits_ = false, may_lose_ = false;
};
