// The chips during a collective: each sends from its memory, and stores or adds what arrives.
//
// It checks only that beats come whole and where they are due. algorithms.py judges the memories at the end.
#pragma once

#include <deque>
#include <fcntl.h>
#include <optional>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "endpoints.h"

// The 32-bit words of every chip, in the file whose name is the bytes of the setting `memory`; or else zeros.
class Memories {
public:
    Memories(const Numbers& settings, size_t chips) : words_(settings.at("memory_words")[0]) {
        const auto name = settings.find("memory");
        const bool shared = name != settings.end();
        const int file = shared ? open(std::string(name->second.begin(), name->second.end()).c_str(), O_RDWR) : -1;
        const int flags = shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
        void* const start = mmap(nullptr, 4 * words_ * chips, PROT_READ | PROT_WRITE, flags, file, 0);
        if (start == MAP_FAILED) throw std::runtime_error(std::string("the chips' memories: ") + std::strerror(errno));
        start_ = static_cast<uint32_t*>(start);
    }

    uint32_t* of(size_t chip) const { return start_ + chip * words_; }

private:
    const size_t words_;
    uint32_t* start_;
};

// It is used as `StreamEndpoints` is.
class Chips {
public:
    Chips(const Numbers& settings, std::vector<StreamPins> inputs, std::vector<StreamPins> outputs)
        : outputs_(std::move(outputs)),
          memories_(settings, inputs.size()),
          beat_words_(inputs[0].data.width() / 32),
          part_(settings.at("part_flits")[0]),
          sum_(settings.at("sum")),
          flows_(inputs.size() * inputs.size()) {
        for (const StreamPins& pins : inputs) senders_.push_back({pins}), pins.keep.set_ones();
        const std::vector<int64_t>& rows = settings.at("transfers");  // each is a `Transfer` of algorithms.py
        for (size_t i = 0; i < rows.size(); i += 5) {
            flow(rows[i], rows[i + 1]).transfers.push_back({rows[i + 2], rows[i + 3], rows[i + 4] != 0});
        }
        if (settings.count("record")) recorder.emplace(settings, inputs.size(), inputs.size());
    }

    std::optional<Recorder> recorder;

    void drive(Sources& sources) {
        for (size_t chip = 0; chip < senders_.size(); ++chip) {
            Sender& sender = senders_[chip];
            if (!sender.flow && sources.has_packet(chip)) {
                const Packet packet = sources.take(chip);
                sender.flow = &flow(chip, packet.dest);
                sender.flow->flights.push_back({packet, sender.serial++});
            }
            sender.pins.valid.set(sender.flow != nullptr);
            if (sender.flow) offer(chip, *sender.flow, sources.now);
        }
        for (const StreamPins& pins : outputs_) pins.ready.set(sources.sink_ready());
    }

    bool sample(Sources& sources) {
        bool moved = false;
        for (Sender& sender : senders_) {
            if (!sender.flow || !sender.pins.ready.get()) continue;
            Flight& flight = sender.flow->flights.back();
            if (flight.sent == 0) flight.packet.injected = sources.now;
            ++sender.flow->sent;
            if (++flight.sent == flight.packet.flits) sender.flow = nullptr;
            moved = true;
        }
        for (size_t chip = 0; chip < outputs_.size(); ++chip) {
            if (!outputs_[chip].valid.get() || !outputs_[chip].ready.get()) continue;
            receive(chip, sources);
            moved = true;
        }
        return moved;
    }

private:
    struct Transfer {
        int64_t read, write;  // the numbers of two parts of a memory
        bool adds;
    };
    struct Flight {
        Packet packet;
        int64_t serial, sent = 0, received = 0;
    };
    // All from one chip to another, which arrives in order. A sum is a flow from each chip to itself.
    struct Flow {
        std::vector<Transfer> transfers;
        std::deque<Flight> flights;
        int64_t sent = 0, received = 0;
    };
    struct Sender {
        StreamPins pins;
        Flow* flow = nullptr;
        int64_t serial = 0;
    };

    Flow& flow(size_t source, size_t dest) { return flows_.at(source * senders_.size() + dest); }

    uint32_t* beat(size_t chip, int64_t part, int64_t flits) const {
        return memories_.of(chip) + (part * part_ + flits % part_) * beat_words_;
    }

    void offer(int64_t chip, const Flow& flow, int64_t now) {
        const StreamPins& pins = senders_[chip].pins;
        const Flight& flight = flow.flights.back();
        std::memcpy(pins.data.bytes(), beat(chip, flow.transfers.at(flow.sent / part_).read, flow.sent), 4 * beat_words_);
        pins.last.set(flight.sent + 1 == flight.packet.flits);
        pins.dest.set(sum_.empty() ? flight.packet.dest : sum_[0]);
        if (recorder) recorder->offer(flight.packet, {chip, flight.serial, flight.sent}, now);
    }

    void receive(int64_t chip, Sources& sources) {
        const StreamPins& pins = outputs_[chip];
        const int64_t id = pins.id.get(), source = sum_.empty() ? id : chip;
        const auto fail = [&](const std::string& problem) {
            throw CheckFailed("chip " + std::to_string(chip) + ", tid " + std::to_string(id) + ": " + problem);
        };
        if (sum_.empty() ? id >= int64_t(senders_.size()) : id != sum_[1]) fail("nothing should come with this tid");
        Flow& from = flow(source, chip);
        if (from.received == from.sent) fail("a beat came that was not sent, or not sent here");
        Flight& flight = from.flights.front();
        const bool last = flight.received + 1 == flight.packet.flits;
        if (pins.last.get() != last) fail("tlast is wrong in " + describe(flight.packet));

        const Transfer& transfer = from.transfers[from.received / part_];
        uint32_t* const words = beat(chip, transfer.write, from.received++);
        for (size_t at = 0; at < beat_words_; ++at) {
            uint32_t word;
            std::memcpy(&word, pins.data.bytes() + 4 * at, 4);
            words[at] = transfer.adds ? words[at] + word : word;
        }
        if (flight.received == 0) flight.packet.first = sources.now;
        if (recorder) recorder->leave(chip, flight.packet, {source, flight.serial, flight.received}, sources.now);
        ++flight.received;
        if (last) {
            sources.deliver(flight.packet);
            from.flights.pop_front();
        }
    }

    const std::vector<StreamPins> outputs_;
    const Memories memories_;
    const size_t beat_words_;
    const int64_t part_;
    const std::vector<int64_t> sum_;  // its tdest and its tid, or nothing
    std::vector<Flow> flows_;
    std::vector<Sender> senders_;
};
