// The packets that are under way between stream ports, and the check of every beat that comes out.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "fabric.h"
#include "recorder.h"

class Scoreboard {
public:
    struct Flight {
        Packet packet;
        int64_t input, output;
        uint64_t serial;
        int64_t sent = 0, received = 0;

        Flit flit(int64_t index) const { return {input, int64_t(serial), index}; }
        bool offers_last() const { return sent + 1 == packet.flits; }

        // The head's low byte counts its source's packets, so even a narrow port tells neighbours apart.
        uint64_t word(int64_t flit) const {
            const uint64_t hash = mix((serial << 32) ^ (input << 20) ^ flit);
            const uint64_t counted = -uint64_t(flit == 0) & 0xff;
            return (hash & ~counted) | (serial & counted);
        }
    };

    Scoreboard(const Numbers& settings, size_t inputs, size_t outputs)
        : ordered_(settings.at("ordered")[0]), senders_(inputs), arriving_(outputs) {
        if (settings.count("record")) recorder.emplace(settings, inputs, outputs);
    }

    // It hears of the ports from here. The DUT adapter tells it of each move between them.
    std::optional<Recorder> recorder;

    // The packet whose beats this input is sending, if any.
    const Flight* sending(size_t input) const { return senders_[input].sending; }

    // Where each message class has ports of its own, those of one class follow those of the one before.
    const Flight& start(Sources& sources, size_t input) {
        Sender& sender = senders_[input];
        const Packet packet = sources.take(input);
        const int64_t output = packet.dest + (input - packet.source);
        if (spare_.empty()) spare_.push_back(&flights_.emplace_back());
        sender.sending = sender.unseen.emplace_back(spare_.back());
        spare_.pop_back();
        return *sender.sending = {packet, int64_t(input), output, sender.serial++};
    }

    // The input shows its next beat in this cycle, perhaps not for the first time.
    void offer(const Flight& flight, int64_t now) {
        if (recorder) recorder->offer(flight.packet, flight.flit(flight.sent), now);
    }

    // That beat went in.
    const Flight& accept(size_t input, int64_t cycle) {
        Flight& flight = *senders_[input].sending;
        flight.packet.injected = std::min<uint64_t>(flight.packet.injected, cycle);  // it starts as -1
        senders_[input].sending = ++flight.sent < flight.packet.flits ? &flight : nullptr;
        return flight;
    }

    // A beat comes out in three steps: `open` if it is a packet's first, `check`, and `close` if it is the last.
    // `holds` says whether its data is what the input made of a flight's `word`.
    bool is_open(size_t output) const { return arriving_[output]; }

    template <typename Holds>
    void open(int64_t output, uint64_t input, int64_t now, Holds holds) {
        if (input >= senders_.size()) fail(output, input, "there is no such source");
        std::vector<Flight*>& unseen = senders_[input].unseen;
        const auto is_it = [&](Flight* each) { return each->output == output && (ordered_ || holds(each->word(0))); };
        const auto found = std::find_if(unseen.begin(), unseen.end(), is_it);
        if (found == unseen.end()) fail(output, input, NOT_SENT);
        (arriving_[output] = *found)->packet.first = now;
        unseen.erase(found);
    }

    template <typename Holds>
    void check(int64_t output, uint64_t input, bool last, int64_t now, Holds holds) {
        Flight& flight = *arriving_[output];
        if (uint64_t(flight.input) != input || flight.received == flight.sent || !holds(flight.word(flight.received)) ||
            last != (flight.received + 1 == flight.packet.flits)) {
            refuse_beat(output, input, flight);
        }
        if (recorder) recorder->leave(output, flight.packet, flight.flit(flight.received), now);
        ++flight.received;
    }

    void close(Sources& sources, size_t output) {
        sources.deliver(arriving_[output]->packet);
        spare_.push_back(std::exchange(arriving_[output], nullptr));
    }

private:
    static constexpr const char* NOT_SENT = "a beat came that was not sent, or not sent here";

    struct Sender {
        Flight* sending = nullptr;
        std::vector<Flight*> unseen;  // those whose heads have not come out, oldest first
        uint64_t serial = 0;
    };

    [[noreturn]] __attribute__((cold)) static void fail(int64_t output, uint64_t input, const std::string& problem) {
        throw CheckFailed("output " + std::to_string(output) + ", tid " + std::to_string(input) + ": " + problem);
    }

    [[noreturn]] __attribute__((cold)) static void refuse_beat(int64_t output, uint64_t input, const Flight& flight) {
        using std::to_string;
        if (uint64_t(flight.input) != input) fail(output, input, "a beat came in the middle of a packet from " + to_string(flight.input));
        if (flight.received == flight.sent) fail(output, input, NOT_SENT);
        fail(output, input, "beat " + to_string(flight.received) + " of " + describe(flight.packet) + " is wrong or out of order");
    }

    const bool ordered_;
    std::vector<Sender> senders_;
    std::vector<Flight*> arriving_;  // at each output, the packet that it is in the middle of
    std::deque<Flight> flights_;
    std::vector<Flight*> spare_;
};
