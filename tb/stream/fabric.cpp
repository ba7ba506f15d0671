// A design with AXI4-Stream ports, simulated whole.
#include "endpoints.h"

namespace {

class StreamFabric final : public Fabric {
public:
    explicit StreamFabric(const Numbers& settings)
        : endpoints_(settings, stream_ports(model_, 's'), stream_ports(model_, 'm')) {
        model_.reset();
    }

    bool step(Sources& sources) override {
        endpoints_.drive(sources);
        model_.settle();
        const bool moved = endpoints_.sample(sources);
        model_.edge();
        return moved;
    }

    std::vector<Packet> under_way() const override { return endpoints_.under_way(); }

private:
    Model model_;
    StreamEndpoints endpoints_;
};

}  // namespace

std::unique_ptr<Fabric> make_fabric(const Numbers& settings) { return std::make_unique<StreamFabric>(settings); }
