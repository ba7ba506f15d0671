// Every link of a pod: a copy of one compiled link end for each end, and the lanes between them.
//
// No output of a link follows an input within a cycle. So the ends can be stepped apart from the rest of the pod,
// and it behaves as its whole Verilog does, cycle for cycle.
#pragma once

#include <algorithm>
#include <cstring>
#include <deque>

#include "model.h"
#include "wire.h"

// A pin of one model that drives a pin of another.
class Jumper {
public:
    Jumper(Pin from, Pin to) : from_(from.bytes()), to_(to.bytes()), size_((to.width() + 7) / 8) {}
    void copy() const { size_ == 1 ? void(*to_ = *from_) : void(std::memcpy(to_, from_, size_)); }

private:
    const uint8_t* from_;
    uint8_t* to_;
    size_t size_;
};

// In each cycle: `show`, let the nodes settle, and `step`.
class Links {
public:
    // The setting `far_ends` has the number of the end that each is wired to. The nodes run while the links train.
    Links(const Numbers& settings, Model& nodes) {
        const std::vector<int64_t>& far_ends = settings.at("far_ends");
        for (size_t end = 0; end < far_ends.size(); ++end) join(ends_.emplace_back(new_Vpart()), end, nodes);
        Random seeds(~mix(setting(settings, "seed")));
        for (size_t end = 0; end < far_ends.size(); ++end) {
            for (const auto& [name, tx] : ends_[end].pins()) {
                if (name.rfind("lane", 0) != 0 || name.substr(name.size() - 3) != "_tx") continue;
                const Pin rx = ends_[far_ends[end]].pins().at(name.substr(0, name.size() - 2) + "rx");
                lanes_.push_back({tx, rx, Lane(settings, tx.width(), true, seeds.next())});
            }
        }
        reset();
        for (int64_t cycle = 0; cycle < setting(settings, "training") || !all_up(); ++cycle) {
            if (cycle > setting(settings, "patience")) throw CheckFailed("the links were never all up at once");
            show();
            nodes.settle();
            step();
            nodes.edge();
        }
        at_start_ = counts();
    }

    void show() const {
        for (const Jumper& jumper : to_nodes_) jumper.copy();
    }

    void step() {
        for (const Jumper& jumper : from_nodes_) jumper.copy();
        for (Wired& lane : lanes_) lane.rx.set(lane.wire.carry(lane.tx.get()));
        for (Model& end : ends_) end.settle(), end.edge();
    }

    // What each `count_` pin of each end has counted since the links came up.
    Numbers counters() const {
        Numbers found = counts();
        for (auto& [name, values] : found) {
            for (size_t end = 0; end < values.size(); ++end) values[end] = uint32_t(values[end] - at_start_.at(name)[end]);
        }
        return found;
    }

private:
    struct Wired {
        Pin tx, rx;
        Lane wire;
    };

    void join(const Model& end, size_t number, const Model& nodes) {
        for (const auto& [name, pin] : end.pins()) {
            const bool is_input = name.rfind("s00_axis_", 0) == 0;
            if (!is_input && name.rfind("m00_axis_", 0) != 0) continue;
            const std::string signal = name.substr(name.rfind('_'));
            const Pin other = nodes.pin((is_input ? "to_link" : "from_link") + std::to_string(number) + signal);
            if (is_input == (signal == "_tready")) to_nodes_.emplace_back(pin, other);
            else from_nodes_.emplace_back(other, pin);
        }
    }

    void reset() {
        for (Model& end : ends_) {
            for (const auto& [name, pin] : end.pins()) pin.set(0);
            end.reset();
        }
    }

    bool all_up() const {
        return std::all_of(ends_.begin(), ends_.end(), [](const Model& end) { return end.pins().at("link_up").get(); });
    }

    Numbers counts() const {
        Numbers found;
        for (const Model& end : ends_) {
            for (const auto& [name, pin] : end.pins()) {
                if (name.rfind("count_", 0) == 0) found[name.substr(6)].push_back(pin.get());
            }
        }
        return found;
    }

    std::deque<Model> ends_;
    std::vector<Jumper> to_nodes_, from_nodes_;
    std::vector<Wired> lanes_;
    Numbers at_start_;
};
