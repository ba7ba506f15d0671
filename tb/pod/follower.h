// Tells the recorder where each flit of a pod is, from the handshakes at the chips' ports and at the links' ends.
//
// Each direction of a link is one place. Within a chip or the switch, a flit is on its way between two places.
#pragma once

#include <algorithm>
#include <deque>
#include <tuple>
#include <utility>

#include "endpoints.h"

class Follower {
public:
    Follower(const Numbers& settings, const Model& nodes, Recorder& recorder)
        : recorder_(recorder),
          inputs_(stream_ports(nodes, 's')),
          outputs_(stream_ports(nodes, 'm')),
          chips_(inputs_.size()),
          has_headers_(settings.at("header_beats")[0]),
          trailer_at_(settings.at("trailer_at")[0]) {
        const std::vector<int64_t>&far_ends = settings.at("far_ends"), &node_of = settings.at("end_nodes");
        for (size_t end = 0; end < far_ends.size(); ++end) {
            const StreamPins in(nodes, "to_link" + std::to_string(end) + "_");
            const StreamPins out(nodes, "from_link" + std::to_string(far_ends[end]) + "_");
            directions_.push_back({in, out, node_of[end], node_of[far_ends[end]]});
        }
    }

    // Before the endpoints sample the same cycle.
    void sample(int64_t now) {
        for (int64_t chip = 0; chip < chips_; ++chip) {
            if (!moves(inputs_[chip])) continue;
            within_[{chip, flow(chip, inputs_[chip].dest.get())}].push_back(recorder_.take(chip, now));
        }
        for (size_t index = 0; index < directions_.size(); ++index) leave(directions_[index], recorder_.queue(index), now);
        for (size_t index = 0; index < directions_.size(); ++index) enter(directions_[index], recorder_.queue(index), now);
        for (int64_t chip = 0; chip < chips_; ++chip) {
            if (!moves(outputs_[chip])) continue;
            recorder_.put(recorder_.output(chip), next(chip, flow(outputs_[chip].id.get(), chip)), now);
        }
    }

private:
    using Flow = std::pair<int64_t, int64_t>;

    struct Direction {
        StreamPins in, out;
        int64_t from, to;
        std::deque<Flow> frames;
        int64_t entered = 0, left = 0;  // the beats of a frame that have passed
    };

    static bool moves(const StreamPins& pins) { return pins.valid.get() && pins.ready.get(); }

    // A chip's share of a sum is followed back to that chip, as the result.
    Flow flow(int64_t source, int64_t dest) const {
        return source >= chips_ ? Flow{dest, chips_} : Flow{source, std::min(dest, chips_)};
    }

    Flit next(int64_t node, Flow flow) {
        std::deque<Flit>& flits = within_[{node, flow}];
        if (flits.empty()) throw CheckFailed("a flit came out of node " + std::to_string(node) + " that never went in");
        const Flit flit = flits.front();
        flits.pop_front();
        return flit;
    }

    // A header alone is a greeting, or a ring's credits.
    bool is_flit(int64_t beat) const { return !has_headers_ || (beat > 0 && beat != trailer_at_); }

    void enter(Direction& link, size_t place, int64_t now) {
        if (!moves(link.in)) return;
        const int64_t beat = std::exchange(link.entered, link.in.last.get() ? 0 : link.entered + 1);
        const int64_t dest = link.in.data.get() >> 1 & 31, id = link.in.data.get() >> 6 & 31;  // HEADER in headers.py
        if (beat == 0 && !has_headers_) link.frames.push_back({link.from, link.to});
        else if (beat == 0 && link.entered) link.frames.push_back(flow(link.to == chips_ ? link.from : id, dest));
        if (is_flit(beat)) recorder_.put(place, next(link.from, link.frames.back()), now + 1);
    }

    void leave(Direction& link, size_t place, int64_t now) {
        if (!moves(link.out)) return;
        const int64_t beat = std::exchange(link.left, link.out.last.get() ? 0 : link.left + 1);
        if (is_flit(beat)) within_[{link.to, link.frames.front()}].push_back(recorder_.take(place, now - 1));
        if (!link.left && (beat > 0 || !has_headers_)) link.frames.pop_front();
    }

    Recorder& recorder_;
    const std::vector<StreamPins> inputs_, outputs_;
    const int64_t chips_;
    const bool has_headers_;
    const int64_t trailer_at_;  // 0 for none
    std::deque<Direction> directions_;
    std::map<std::pair<int64_t, Flow>, std::deque<Flit>> within_;  // by node and flow
};
