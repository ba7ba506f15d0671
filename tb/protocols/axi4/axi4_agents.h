// The compiled driver's manager and subordinate for AXI4, AXI4-Lite and AXI3. A packet is one INCR burst of
// full-width beats, with a random ID. A manager keeps up to 32 open and offers AW with the first W. A subordinate
// answers in order, after one cycle.
#pragma once

#include <algorithm>
#include <cstring>
#include <deque>

#include "agents.h"

constexpr size_t MAX_OPEN = 32;
constexpr uint64_t FIXED = 0, INCR = 1, WRAP = 2, MODIFIABLE = 3;

struct Channel : PortPins {
    Channel(const Site& site, const std::string& lead) : PortPins(site.model, site.prefix + "_" + lead) {}
    bool fires() const { return valid.get() && ready.get(); }

    Pin valid = pin("valid"), ready = pin("ready"), id = pin("id"), last = pin("last"), resp = pin("resp");
    Pin addr = pin("addr"), len = pin("len"), size = pin("size"), burst = pin("burst"), cache = pin("cache");
    Pin strb = pin("strb");
    uint64_t lanes = pin("data").width() / 8;
    uint8_t* data = pin("data").bytes();
};

struct Port {
    explicit Port(const Site& site)
        : address(site, site.write ? "aw" : "ar"), data(site, site.write ? "w" : "r"),
          response(site, site.write ? "b" : "r"), name(site.prefix) {}

    [[noreturn]] void fail(const std::string& problem) const { throw CheckFailed(name + ": " + problem); }

    Channel address, data, response;
    std::string name;
};

// A burst, as far as it has got.
struct Burst {
    uint64_t id, address, beats, step, kind = INCR, done = 0;

    // The address of the bus word that carries the next beat.
    uint64_t word(uint64_t lanes) const {
        const uint64_t moved = address + (kind == FIXED ? 0 : done * step), wrap = kind == WRAP ? beats * step - 1 : ~0ull;
        return ((address & ~wrap) | (moved & wrap)) & ~(lanes - 1);
    }
    void fill(const Channel& channel) const {
        for (uint64_t i = 0, base = word(channel.lanes); i < channel.lanes; ++i) channel.data[i] = content(base + i);
        channel.last.set(done + 1 == beats);
    }
};

class AxiManager final : public ManagerAgent {
public:
    AxiManager(const Site& site, const Source& source) : ManagerAgent(site, source), port_(site), write_(site.write) {
        port_.address.size.set(__builtin_ctzll(port_.data.lanes));
        port_.address.burst.set(INCR);
        port_.address.cache.set(MODIFIABLE);
        port_.data.strb.set_ones();
    }

    void drive(Sources& sources) override {
        if (!asking_ && flights_.size() < MAX_OPEN && sources.has_packet(source_.number)) start(sources.take(source_.number));
        port_.address.valid.set(asking_);
        port_.response.ready.set(write_ || sources.sink_ready());
        if (!write_) return;
        port_.data.valid.set(!unsent_.empty());
        if (unsent_.empty()) return;
        port_.data.id.set(unsent_.front().id);  // AXI3's WID
        unsent_.front().fill(port_.data);
    }

    bool sample(Sources& sources) override {
        const bool asked = port_.address.fires(), sent = write_ && port_.data.fires(), answered = port_.response.fires();
        if (answered) receive(sources);
        if (asked) flights_.back().packet.injected = sources.now, asking_ = false;
        if (sent && ++unsent_.front().done == unsent_.front().beats) unsent_.pop_front();
        return asked || sent || answered;
    }

private:
    struct Flight {
        Packet packet;
        Burst burst;
    };

    void start(const Packet& packet) {
        const uint64_t drawn = draw(), lanes = port_.data.lanes;
        port_.address.id.set(drawn);
        port_.address.addr.set(place(packet, drawn, lanes));
        port_.address.len.set(packet.flits - 1);
        flights_.push_back({packet, {port_.address.id.get(), port_.address.addr.get(), uint64_t(packet.flits), lanes}});
        if (write_) unsent_.push_back(flights_.back().burst);
        asking_ = true;
    }

    void receive(Sources& sources) {
        const Channel& response = port_.response;
        const auto has_id = [&](const Flight& flight) { return flight.burst.id == response.id.get(); };
        const auto flight = std::find_if(flights_.begin(), flights_.end(), has_id);
        if (flight == flights_.end() || flight->packet.injected < 0) port_.fail("a response has an ID that is not open");
        Burst& burst = flight->burst;
        if (response.resp.get()) fail(flight->packet, "was answered with an error");
        if (burst.done == 0) flight->packet.first = sources.now;

        if (write_) {
            burst.done = burst.beats;
        } else {
            bool right = !response.last.width() || response.last.get() == (burst.done + 1 == burst.beats);
            for (uint64_t i = 0, word = burst.word(burst.step); i < burst.step; ++i) right &= response.data[i] == content(word + i);
            if (!right) port_.fail("beat " + std::to_string(burst.done) + " of " + describe(flight->packet) + " is wrong or out of order");
            ++burst.done;
        }
        if (burst.done == burst.beats) {
            deliver(sources, flight->packet, burst.step);
            flights_.erase(flight);
        }
    }

    const Port port_;
    const bool write_;
    std::deque<Flight> flights_;  // oldest first
    std::deque<Burst> unsent_;
    bool asking_ = false;
};

class AxiSubordinate final : public Agent {
public:
    AxiSubordinate(const Site& site, Window& window) : port_(site), write_(site.write), window_(window) {
        port_.address.ready.set(1);
    }

    void drive(Sources& sources) override {
        if (write_) port_.data.ready.set(sources.sink_ready());
        port_.response.valid.set(!owed_.empty());
        if (owed_.empty()) return;
        port_.response.id.set(owed_.front().id);
        if (!write_) owed_.front().fill(port_.data);
    }

    bool sample(Sources&) override {
        const Channel &address = port_.address, &data = port_.data;
        if (port_.response.fires() && (write_ || ++owed_.front().done == owed_.front().beats)) owed_.pop_front();
        if (address.fires()) {
            Burst burst{address.id.get(), window_.origin + address.addr.get(), address.len.get() + 1, data.lanes};
            window_.check(port_.name, burst.address);
            if (address.size.width()) burst.step = 1ull << address.size.get(), burst.kind = address.burst.get();
            (write_ ? unwritten_ : owed_).push_back(burst);
        }
        if (write_ && data.fires()) {
            Beat& beat = beats_.emplace_back();
            std::memcpy(beat.data, data.data, data.lanes);
            std::memcpy(beat.strobes, data.strb.bytes(), (data.lanes + 7) / 8);
            beat.last = !data.last.width() || data.last.get();
        }
        for (; !beats_.empty() && !unwritten_.empty(); beats_.pop_front()) {
            Burst& burst = unwritten_.front();
            window_.write(port_.name, burst.word(data.lanes), data.lanes, beats_.front().data, beats_.front().strobes);
            if (beats_.front().last != (++burst.done == burst.beats)) port_.fail("WLAST is on the wrong beat");
            if (burst.done < burst.beats) continue;
            owed_.push_back(burst);
            unwritten_.pop_front();
        }
        return data.fires();
    }

private:
    struct Beat {
        uint8_t data[128], strobes[16];
        bool last;
    };

    const Port port_;
    const bool write_;
    Window& window_;
    std::deque<Burst> unwritten_, owed_;
    std::deque<Beat> beats_;  // which may come before their address
};
