// Two ends of a link. The driver's packets go from the near end to the far one; with `duplex`, the far
// end sends frames of the same kind back as fast as it can.
#include "ends.h"
#include "flow.h"

namespace {

class LinkDutAdapter final : public EndsDutAdapter {
public:
    explicit LinkDutAdapter(const Numbers& settings)
        : EndsDutAdapter(settings),
          out_(ends_.models[NEAR], ends_.models[FAR]),
          back_(ends_.models[FAR], ends_.models[NEAR]),
          random_(setting(settings, "seed")),
          flits_(setting(settings, "flits")),
          unused_bytes_(setting(settings, "unused_bytes")),
          patience_(setting(settings, "patience")),
          duplex_(setting(settings, "duplex")),
          ragged_(setting(settings, "ragged")) {
        ends_.bring_up("link_up", setting(settings, "patience"));
    }

    bool step(Sources& sources) override {
        watch(sources.measuring);
        const int64_t beats_out = out_.beats_received, beats_back = back_.beats_received;
        ends_.step([&](End end) { drive(end, sources); }, [&](End end) { sample(end, sources); });
        if (back_.beats_received != beats_back || !duplex_) back_moved_at_ = sources.now;
        if (sources.now - back_moved_at_ > patience_) throw CheckFailed("the far end's frames have stopped");
        return out_.beats_received != beats_out;
    }

private:
    Numbers snapshot() const override {
        Numbers counters = ends_.counters();
        counters["beats_received"] = {back_.beats_received, out_.beats_received};
        counters["frames_received"] = {back_.frames_received, out_.frames_received};
        return counters;
    }

    void drive(End end, Sources& sources) {
        Flow& sending = end == NEAR ? out_ : back_;
        if (sending.can_start() && (end == NEAR ? sources.has_packet(0) : duplex_)) {
            Packet packet = end == NEAR ? sources.take(0) : Packet{0, 0, flits_};
            if (ragged_) packet.flits = 1 + random_.below(packet.flits);
            sending.start(packet, ragged_ ? random_.below(sending.beat_bytes()) : unused_bytes_);
        }
        sending.drive_source();
        (end == NEAR ? back_ : out_).drive_sink(sources.sink_ready());
    }

    void sample(End end, Sources& sources) {
        (end == NEAR ? out_ : back_).sample_source(sources.now);
        const std::optional<Packet> packet = (end == NEAR ? back_ : out_).sample_sink(sources.now);
        if (packet && end == FAR) sources.deliver(*packet);
    }

    Flow out_, back_;
    Random random_;
    const int64_t flits_, unused_bytes_, patience_;
    const bool duplex_, ragged_;
    int64_t back_moved_at_ = 0;
};

}  // namespace

std::unique_ptr<Fabric> make_fabric(const Numbers& settings) { return std::make_unique<LinkDutAdapter>(settings); }
