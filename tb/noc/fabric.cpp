// A network of any size, as copies of one verilated router.
//
// Every output of a router comes from its registers. So in each cycle the routers can be stepped in any
// order, each reading what its neighbours showed before the edge, and one that is idle can be left out.
#include <array>
#include <cstring>
#include <optional>

#include "Vtop___024root.h"
#include "endpoints.h"
#include "tracer.h"

namespace {

using Router = Vtop___024root;
constexpr int SIDES = 4;  // east, west, north and south; a side's opposite differs in the lowest bit

struct Wires {
    decltype(Router::to_east_channel) channel;
    decltype(Router::to_east_credit) credit;
    decltype(Router::to_east_header) header;
    decltype(Router::to_east_body) body;
};
using Sides = std::array<Wires, SIDES>;

#define EACH_SIDE(DO) DO(0, east) DO(1, west) DO(2, north) DO(3, south)

void drive(Router& router, const Sides& from) {
#define DRIVE(index, side)                                \
    router.from_##side##_channel = from[index].channel;   \
    router.from_##side##_credit = from[index].credit;     \
    router.from_##side##_header = from[index].header;     \
    router.from_##side##_body = from[index].body;
    EACH_SIDE(DRIVE)
}

Sides outputs_of(const Router& router) {
#define READ(index, side) \
    Wires{router.to_##side##_channel, router.to_##side##_credit, router.to_##side##_header, router.to_##side##_body},
    return {EACH_SIDE(READ)};
}

// Bits `low` to `low + count - 1` of a pin of any width.
template <typename Word>
int64_t bits_of(const Word& word, int low, int count) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(&word);
    int64_t value = 0;
    for (int i = 0; i < count; ++i) value |= int64_t(bytes[(low + i) / 8] >> (low + i) % 8 & 1) << i;
    return value;
}

class MeshFabric final : public Fabric {
public:
    explicit MeshFabric(const Numbers& settings)
        : nodes_(settings.at("neighbours").size() / SIDES),
          cargo_width_(settings.at("cargo_width")[0]),
          node_width_(settings.at("node_width")[0]),
          models_(nodes_),
          endpoints_(settings, local_ports("s00_axis_"), local_ports("m00_axis_")),
          link_flits_(nodes_ * SIDES) {
        // What leaves the edge of a mesh goes to one more node, which is never stepped.
        for (const int64_t node : settings.at("neighbours")) neighbours_.push_back(node < 0 ? nodes_ : node);
        for (Cycle& cycle : cycles_) cycle = {std::vector<Sides>(nodes_ + 1), std::vector<uint8_t>(nodes_ + 1)};
        if (settings.count("trace")) tracer_.emplace(nodes_ * SIDES, settings.at("trace")[0]);

        const std::vector<uint32_t> identities(settings.at("identities").begin(), settings.at("identities").end());
        for (size_t node = 0; node < nodes_; ++node) {
            Router& router = *models_[node].top.rootp;
            std::memcpy(&router.identity, &identities[node * identities.size() / nodes_], sizeof router.identity);
            models_[node].top.eval();
            router.rst = 1;
            for (int i = 0; i < 4; ++i) tick(node);
            router.rst = 0;
        }
    }

    bool step(Sources& sources) override {
        Cycle &now = cycles_[sources.now & 1], &next = cycles_[~sources.now & 1];
        if (tracer_) trace(sources.now);
        endpoints_.drive(sources);
        const bool moved = endpoints_.sample(sources);
        for (size_t node = 0; node < nodes_; ++node) {
            Router& router = *models_[node].top.rootp;
            if (!now.awake[node] && !router.s00_axis_tvalid) continue;
            drive(router, now.inputs[node]);
            now.inputs[node] = {};
            now.awake[node] = 0;
            tick(node);

            const Sides outputs = outputs_of(router);
            for (int side = 0; side < SIDES; ++side) {
                const size_t link = node * SIDES + side, neighbour = neighbours_[link];
                next.inputs[neighbour][side ^ 1] = outputs[side];
                next.awake[neighbour] |= outputs[side].channel | outputs[side].credit;
                link_flits_[link] += sources.measuring & (outputs[side].channel != 0);
            }
            next.awake[node] |= !router.idle;
        }
        return moved;
    }

    std::vector<Packet> under_way() const override { return endpoints_.under_way(); }

    Numbers counters() override {
        Numbers counters{{"link_flits", link_flits_}};
        if (tracer_) tracer_->report(counters);
        return counters;
    }

private:
    struct Cycle {
        std::vector<Sides> inputs;
        std::vector<uint8_t> awake;
    };

    std::vector<StreamPins> local_ports(const std::string& prefix) const {
        std::vector<StreamPins> ports;
        for (const Model& model : models_) ports.emplace_back(model, prefix);
        return ports;
    }

    void tick(size_t node) {
        models_[node].top.rootp->tick ^= 1;
        models_[node].top.eval();
    }

    void trace(int64_t now) {
        for (size_t node = 0; node < nodes_; ++node) {
            const Sides outputs = outputs_of(*models_[node].top.rootp);
            for (int side = 0; side < SIDES; ++side) {
                const Wires& wires = outputs[side];
                const int64_t source = bits_of(wires.body, cargo_width_, node_width_), tag = bits_of(wires.body, 0, 8);
                tracer_->watch(now, node * SIDES + side, wires.channel, wires.header, source, tag);
                if (wires.credit) tracer_->credit(neighbours_[node * SIDES + side] * SIDES + (side ^ 1), wires.credit);
            }
        }
    }

    const size_t nodes_;
    const int cargo_width_, node_width_;
    std::vector<Model> models_;
    StreamEndpoints endpoints_;
    std::vector<uint32_t> neighbours_;
    std::array<Cycle, 2> cycles_;
    std::vector<int64_t> link_flits_;
    std::optional<Tracer> tracer_;
};

}  // namespace

std::unique_ptr<Fabric> make_fabric(const Numbers& settings) { return std::make_unique<MeshFabric>(settings); }
