// Frames in one direction of a link: their source, their sink, and the scoreboard between.
#pragma once

#include <cstring>
#include <deque>
#include <optional>

#include "model.h"

class Flow {
public:
    int64_t frames_received = 0, beats_received = 0;

    Flow(const Model& from, const Model& to)
        : in_(from, "s00_axis_"), out_(to, "m00_axis_"), out_bytes_(&to.top.m00_axis_tdata) {}

    int beat_bytes() const { return in_.keep.width(); }
    bool can_start() const { return !sending_; }

    // Only the first `tail_bytes` of its last beat are kept.
    void start(const Packet& packet, int tail_bytes) {
        frames_.push_back({packet, tail_bytes});
        sending_ = true;
    }

    void drive_source() {
        in_.valid.set(sending_);
        if (!sending_) return;
        in_.data.set(mix(beats_sent_));
        in_.keep.set(keep(frames_.back(), sent_));
        in_.last.set(sent_ + 1 == frames_.back().packet.flits);
    }

    void sample_source(int64_t now) {
        if (!sending_ || !in_.ready.get()) return;
        ++beats_sent_;
        if (sent_++ == 0) frames_.back().packet.injected = now;
        if (sent_ == frames_.back().packet.flits) sending_ = false, sent_ = 0;
    }

    void drive_sink(bool ready) { out_.ready.set(ready); }

    // Returns the packet whose last beat arrives now, if any.
    std::optional<Packet> sample_sink(int64_t now) {
        if (!out_.valid.get() || !out_.ready.get()) return {};
        if (beats_received == beats_sent_) throw CheckFailed("a beat came that was not sent");
        Frame& frame = frames_.front();
        const bool last = received_ + 1 == frame.packet.flits;
        const uint64_t kept = keep(frame, received_), word = mix(beats_received++);
        if (out_.last.get() != last || out_.keep.get() != kept || !holds(word, last ? frame.tail_bytes : beat_bytes())) {
            throw CheckFailed("beat " + std::to_string(received_) + " of frame " + std::to_string(frames_received) +
                              " is wrong, repeated or out of order");
        }
        if (received_++ == 0) frame.packet.first = now;
        if (!last) return {};
        const Packet packet = frame.packet;
        frames_.pop_front();
        received_ = 0;
        ++frames_received;
        return packet;
    }

    std::vector<Packet> under_way() const {
        std::vector<Packet> packets;
        for (const Frame& frame : frames_) packets.push_back(frame.packet);
        return packets;
    }

private:
    struct Pins {
        Pins(const Model& model, const std::string& prefix)
            : valid(model.pin(prefix + "tvalid")),
              ready(model.pin(prefix + "tready")),
              data(model.pin(prefix + "tdata")),
              keep(model.pin(prefix + "tkeep")),
              last(model.pin(prefix + "tlast")) {}
        Pin valid, ready, data, keep, last;
    };
    struct Frame {
        Packet packet;
        int tail_bytes;
    };

    uint64_t keep(const Frame& frame, int64_t beat) const {
        return ~uint64_t(0) >> (64 - (beat + 1 == frame.packet.flits ? frame.tail_bytes : beat_bytes()));
    }

    // Whether the first `bytes` on the sink's pins are those that `word` makes.
    bool holds(uint64_t word, int bytes) const {
        alignas(uint64_t) uint8_t expected[64];
        Pin(expected, 8 * beat_bytes()).set(word);
        return std::memcmp(expected, out_bytes_, bytes) == 0;
    }

    Pins in_, out_;
    const void* out_bytes_;
    std::deque<Frame> frames_;
    bool sending_ = false;
    int64_t sent_ = 0, received_ = 0, beats_sent_ = 0;
};
