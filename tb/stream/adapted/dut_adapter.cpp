// A switch or a network whose ports have their own widths. A flit is a word of the fabric, whatever the port.
#include <algorithm>
#include <deque>

#include "endpoints.h"

namespace {

struct Flight {
    Packet packet;
    uint64_t serial;
    int64_t output;  // with message classes, each node has a port for each
    int64_t bytes, sent = 0, received = 0;

    // The first counts its source's packets, which tells neighbours apart where they may overtake.
    uint8_t byte(int64_t at) const { return at ? mix((serial << 40) ^ (uint64_t(packet.source) << 26) ^ at) : serial; }
};

struct Port {
    StreamPins pins;
    int64_t lanes = pins.data.width() / 8;

    bool keeps(int64_t lane) const { return !pins.keep.width() || pins.keep.bytes()[lane / 8] >> lane % 8 & 1; }
};

struct Sender : Port {
    std::deque<Flight> flights = {};  // oldest first
    uint64_t serial = 0;
    bool sending = false;
};

struct Receiver : Port {
    int64_t open_source = -1;  // whose packet it is in the middle of
};

class AdaptedDutAdapter final : public Fabric {
public:
    explicit AdaptedDutAdapter(const Numbers& settings)
        : ordered_(settings.at("ordered")[0]), flit_bytes_(settings.at("flit_bytes")[0]) {
        for (const StreamPins& pins : stream_ports(model_, 's')) senders_.push_back({{pins}});
        for (const StreamPins& pins : stream_ports(model_, 'm')) receivers_.push_back({{pins}});
        model_.reset();
        for (int64_t i = 0; i < settings.at("settling")[0]; ++i) model_.settle(), model_.edge();
    }

    bool step(Sources& sources) override {
        for (size_t input = 0; input < senders_.size(); ++input) drive(senders_[input], sources, input);
        for (Receiver& receiver : receivers_) receiver.pins.ready.set(sources.sink_ready());
        model_.settle();
        bool moved = false;
        for (Sender& sender : senders_) {
            if (!sender.sending || !sender.pins.ready.get()) continue;
            Flight& flight = sender.flights.back();
            if (flight.sent == 0) flight.packet.injected = sources.now;
            flight.sent += sender.lanes;
            sender.sending = flight.sent < flight.bytes;
            moved = true;
        }
        for (size_t dest = 0; dest < receivers_.size(); ++dest) {
            if (!receivers_[dest].pins.valid.get() || !receivers_[dest].pins.ready.get()) continue;
            receive(sources, dest);
            moved = true;
        }
        model_.edge();
        return moved;
    }

private:
    void drive(Sender& sender, Sources& sources, size_t input) {
        const StreamPins& pins = sender.pins;
        const size_t source = input % sources.count(), port = input / sources.count();
        if (!sender.sending && sources.has_packet(source, port)) {
            const Packet packet = sources.take(source, port);
            const int64_t output = packet.dest + port * sources.count();
            const int64_t bytes = packet.flits * flit_bytes_, grain = pins.keep.width() ? 1 : sender.lanes;
            sender.flights.push_back({packet, sender.serial++, output, (bytes + grain - 1) / grain * grain});
            sender.sending = true;
        }
        pins.valid.set(sender.sending);
        if (!sender.sending) return;
        const Flight& flight = sender.flights.back();
        const int64_t count = std::min(sender.lanes, flight.bytes - flight.sent);
        for (int64_t lane = 0; lane < count; ++lane) pins.data.bytes()[lane] = flight.byte(flight.sent + lane);
        for (int64_t low = 0; low < pins.keep.width(); low += 8) {
            pins.keep.bytes()[low / 8] = (1 << std::clamp<int64_t>(count - low, 0, 8)) - 1;
        }
        pins.last.set(flight.sent + count == flight.bytes);
        pins.dest.set(flight.output);
    }

    void receive(Sources& sources, int64_t dest) {
        Receiver& receiver = receivers_[dest];
        const int64_t source = receiver.pins.id.get();
        const uint8_t* const data = receiver.pins.data.bytes();
        const auto fail = [&](const std::string& problem) {
            throw CheckFailed("output " + std::to_string(dest) + ", tid " + std::to_string(source) + ": " + problem);
        };
        if (source >= int64_t(senders_.size())) fail("there is no such source");
        if (receiver.open_source >= 0 && receiver.open_source != source) {
            fail("a beat came in the middle of a packet from " + std::to_string(receiver.open_source));
        }

        std::deque<Flight>& flights = senders_[source].flights;
        const auto flight = std::find_if(flights.begin(), flights.end(), [&](const Flight& each) {
            if (each.output != dest || each.received >= each.sent) return false;
            return receiver.open_source >= 0 ? each.received > 0 : ordered_ || each.byte(0) == data[0];
        });
        if (flight == flights.end()) fail("a beat came that was not sent, or not sent here");
        const int64_t count = std::min(receiver.lanes, flight->bytes - flight->received);
        const bool last = flight->received + count == flight->bytes;
        bool right = receiver.pins.last.get() == last;
        for (int64_t lane = 0; lane < receiver.lanes; ++lane) {
            right &= receiver.keeps(lane) == (lane < count);
            right &= lane >= count || data[lane] == flight->byte(flight->received + lane);
        }
        if (!right) {
            fail("the beat at byte " + std::to_string(flight->received) + " of " + describe(flight->packet) +
                 " is wrong or out of order");
        }

        if (flight->received == 0) flight->packet.first = sources.now;
        flight->received += count;
        receiver.open_source = last ? -1 : source;
        if (last) {
            sources.deliver(flight->packet);
            flights.erase(flight);
        }
    }

    Model model_;
    const bool ordered_;
    const int64_t flit_bytes_;
    std::vector<Sender> senders_;
    std::vector<Receiver> receivers_;
};

}  // namespace

std::unique_ptr<Fabric> make_fabric(const Numbers& settings) { return std::make_unique<AdaptedDutAdapter>(settings); }
