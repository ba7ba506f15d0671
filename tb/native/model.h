// The verilated design, with its pins reached by name, so that one DUT adapter serves every size of design.
#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fabric.h"
#include "instance.h"

// A pin that the design does not have reads as 0 and ignores what it is given.
class Pin {
public:
    Pin() = default;
    Pin(void* storage, int width) : storage_(storage), width_(width) {}

    int width() const { return width_; }

    // Verilator stores a pin of any width as little-endian words.
    uint8_t* bytes() const { return as<uint8_t>(); }

    // Its low 64 bits.
    uint64_t get() const {
        if (width_ <= 8) return width_ ? *as<uint8_t>() : 0;
        if (width_ <= 16) return *as<uint16_t>();
        if (width_ <= 32) return *as<uint32_t>();
        return width_ <= 64 ? *as<uint64_t>() : as<uint32_t>()[0] | uint64_t(as<uint32_t>()[1]) << 32;
    }

    // The number of its lowest bit that is set, or -1.
    int lowest() const {
        for (int i = 0; width_ > 64 && 32 * i < width_; ++i) {
            if (as<uint32_t>()[i]) return 32 * i + __builtin_ctz(as<uint32_t>()[i]);
        }
        return get() ? __builtin_ctzll(get()) : -1;
    }

    // Keeps the bits of `value` that fit. Past 64 bits, the pin is filled with hashes of `value`.
    void set(uint64_t value) const {
        if (width_ == 0) return;
        if (width_ <= 8) *as<uint8_t>() = value & mask();
        else if (width_ <= 16) *as<uint16_t>() = value & mask();
        else if (width_ <= 32) *as<uint32_t>() = value & mask();
        else if (width_ <= 64) *as<uint64_t>() = value & mask();
        else for (int i = 0; 32 * i < width_; ++i) as<uint32_t>()[i] = wide_word(value, i);
    }

    // Whether it is as `set(value)` would leave it.
    bool holds(uint64_t value) const {
        if (width_ <= 64) return get() == (value & mask());
        for (int i = 0; 32 * i < width_; ++i) {
            if (as<uint32_t>()[i] != wide_word(value, i)) return false;
        }
        return true;
    }

    void set_ones() const {
        if (width_ <= 64) return set(~uint64_t(0));
        for (int i = 0; 32 * i < width_; ++i) as<uint32_t>()[i] = word_mask(i);
    }

private:
    template <typename T>
    T* as() const { return static_cast<T*>(storage_); }
    uint64_t mask() const { return width_ ? ~uint64_t(0) >> (64 - width_) : 0; }
    uint32_t word_mask(int i) const { return width_ >= 32 * (i + 1) ? ~0u : ~0u >> (32 - width_ % 32); }
    uint32_t wide_word(uint64_t value, int i) const { return (i < 2 ? value >> 32 * i : mix(value + i)) & word_mask(i); }

    void* storage_ = nullptr;
    int width_ = 0;
};

class Model {
public:
    Model(Instance* instance = new_Vtop()) : instance_(instance) {
        for (const auto& each : instance->pins) pins_[each.name] = Pin(each.storage, each.width);
        for (const auto& each : instance->clocks) clocks_.push_back({pin(each.name), pin(each.reset), each.reset_active_low});
        for (const auto& each : instance->prefixes) prefixes_[each.usual] = each.chosen;
    }

    // "s03_axis_", from ('s', 3, "axis"), or else what the user has called that port.
    std::string port_prefix(char side, size_t index, const std::string& protocol) const {
        const std::string usual = side + std::string(index < 10 ? "0" : "") + std::to_string(index) + "_" + protocol;
        return (prefixes_.count(usual) ? prefixes_.at(usual) : usual) + "_";
    }

    const std::map<std::string, Pin>& pins() const { return pins_; }
    bool has(const std::string& name) const { return pins_.count(name); }
    Pin pin(const std::string& name) const { return has(name) ? pins_.at(name) : Pin(); }

    // A signal of an instance in the top module, to be read only. A .vlt file among the DUT adapter's sources names it.
    Pin probe(const std::string& instance, const std::string& signal) const {
        const Instance::Signal found = instance_->find(instance, signal);
        return Pin(found.storage, found.width);
    }

    // Lets the pins take effect as they are, the clocks among them.
    void eval() { instance_->eval(); }
    // Lets the inputs take effect, with the clocks low. The outputs are then those that the edge will see.
    void settle() { set_clocks(false); }
    // All of a design's clocks tick together.
    void edge() { set_clocks(true); }

    // As `reset` in tb/job.py does.
    void reset(int cycles = 4) {
        for (const Clock& clock : clocks_) clock.reset.set(!clock.reset_active_low);
        for (int i = 0; i < cycles; ++i) settle(), edge();
        for (const Clock& clock : clocks_) clock.reset.set(clock.reset_active_low);
    }

private:
    struct Clock {
        Pin pin, reset;
        bool reset_active_low;
    };

    void set_clocks(bool level) {
        for (const Clock& clock : clocks_) clock.pin.set(level);
        eval();
    }

    std::unique_ptr<Instance> instance_;
    std::map<std::string, Pin> pins_;
    std::map<std::string, std::string> prefixes_;
    std::vector<Clock> clocks_;
};

// A base for the pins of one port, each of which is declared as `Pin valid = pin("tvalid")`.
struct PortPins {
    PortPins(const Model& model, const std::string& prefix) : model(model), prefix(prefix) {}
    Pin pin(const std::string& name) const { return model.pin(prefix + name); }

    const Model& model;
    std::string prefix;
};
