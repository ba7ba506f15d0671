// Frames in one direction of a link: their source, their sink, and the scoreboard between.
#pragma once

#include <algorithm>
#include <cstring>
#include <deque>
#include <optional>

#include "model.h"

using Bytes = std::vector<uint8_t>;

class Flow {
public:
    int64_t frames_received = 0, beats_received = 0;

    Flow(Model& from, Model& to) : from_(from, from.port_prefix('s', 0, "axis")), to_(to, to.port_prefix('m', 0, "axis")) {
        keeps_.emplace_back((beat_bytes() + 7) / 8);
        for (size_t at = 0; at < beat_bytes(); ++at) {
            keeps_.push_back(keeps_.back());
            keeps_.back()[at / 8] |= 1 << at % 8;
        }
    }

    size_t beat_bytes() const { return from_.data.width() / 8; }
    bool can_start() const { return sent_ == sending_.size(); }

    // A frame of random bytes, whose last beat leaves out `unused_bytes`.
    void start(const Packet& packet, int unused_bytes) {
        Bytes bytes(packet.flits * beat_bytes() - unused_bytes);
        for (uint8_t& byte : bytes) byte = payload_.next();
        start(packet, bytes);
    }

    void drive_source() {
        from_.valid.set(!can_start());
        if (can_start()) return;
        const size_t count = std::min(beat_bytes(), sending_.size() - sent_);
        std::memcpy(from_.data.bytes(), &sending_[sent_], count);
        std::memcpy(from_.keep.bytes(), keeps_[count].data(), keeps_[count].size());
        from_.last.set(sent_ + count == sending_.size());
    }

    void sample_source(int64_t now = 0) {
        if (can_start() || !from_.ready.get()) return;
        if (sent_ == 0) frames_.back().packet.injected = now;
        sent_ = std::min(sent_ + beat_bytes(), sending_.size());
    }

    void drive_sink(bool ready) { to_.ready.set(ready); }

    // Returns the packet whose last beat arrives now, if any. A beat is checked in each cycle that it waits.
    std::optional<Packet> sample_sink(int64_t now = 0) {
        if (waiting_ && !to_.valid.get()) throw CheckFailed("a beat was withdrawn before it was taken");
        if (!to_.valid.get()) return {};
        if (!waiting_) is_cut_ = begin_beat();
        if (frames_.empty()) throw CheckFailed("a beat came that was not sent");
        Frame& frame = frames_.front();
        const size_t count = is_cut_ ? 0 : std::min(beat_bytes(), frame.bytes.size() - received_);
        const bool last = is_cut_ || received_ + count == frame.bytes.size();
        if (to_.last.get() != last || to_.user.get() != is_cut_ ||
            std::memcmp(to_.keep.bytes(), keeps_[count].data(), keeps_[count].size()) != 0 ||
            std::memcmp(to_.data.bytes(), &frame.bytes[received_], count) != 0) {
            throw CheckFailed("beat " + std::to_string(received_ / beat_bytes()) + " of frame " + std::to_string(oldest_) +
                              " is wrong, repeated or out of order");
        }
        if ((waiting_ = !to_.ready.get())) return {};
        ++beats_received;
        if (received_ == 0) frame.packet.first = now;
        received_ = last ? 0 : received_ + count;
        if (!last) return {};
        frames_received += !is_cut_;
        return pop();
    }

protected:
    struct Port : PortPins {
        using PortPins::PortPins;
        Pin valid = pin("tvalid"), ready = pin("tready"), last = pin("tlast");
        Pin data = pin("tdata"), keep = pin("tkeep"), user = pin("tuser");
    };

    struct Frame {
        Packet packet;
        Bytes bytes;
    };

    // Called when the sink is first shown a beat. Returns whether that rightly ends a frame cut short.
    virtual bool begin_beat() { return false; }

    void start(const Packet& packet, const Bytes& bytes) {
        frames_.push_back({packet, bytes});
        sending_ = bytes, sent_ = 0;
    }

    Packet pop() {
        const Packet packet = frames_.front().packet;
        frames_.pop_front(), ++oldest_;
        return packet;
    }

    const Port from_, to_;
    std::deque<Frame> frames_;  // those that have not arrived, from number `oldest_` on
    Bytes sending_;
    size_t oldest_ = 0, sent_ = 0, received_ = 0;
    bool waiting_ = false, is_cut_ = false;

private:
    std::vector<Bytes> keeps_;  // `tkeep`, by the number of bytes
    Random payload_{0};
};
