// Compiled after a model's own C++, which has declared BUSLOOM_CLASS. BUSLOOM_MAKER is its function in instance.h.
#include "instance.h"
#include "verilated_syms.h"

// These two are shared by all the models of a program.
inline VerilatedContext* shared_context() {
    static VerilatedContext* const shared = [] {
        auto* made = new VerilatedContext;
        made->threads(1);  // or it starts a thread for each core
        return made;
    }();
    return shared;
}

inline std::string next_name() {
    static size_t made = 0;
    return "copy" + std::to_string(made++);
}

namespace {

class Copy final : public Instance {
public:
    Copy() : top_(shared_context(), next_name().c_str()) {
#define PIN(name, width) pins.push_back({#name, &top_.name, width});
#include "pins.inc"
#define CLOCK(name, reset, active_low) clocks.push_back({#name, #reset, active_low});
#include "clocks.inc"
#define PREFIX(usual, chosen) prefixes.push_back({usual, chosen});
#include "prefixes.inc"
    }

    void eval() override { top_.eval(); }

    Signal find(const std::string& instance, const std::string& signal) const override {
        const std::string ours = std::string(top_.name()) + ".", suffix = "." + instance;
        const VerilatedScopeNameMap& scopes = *shared_context()->scopeNameMap();
        for (auto each = scopes.lower_bound(ours.c_str()); each != scopes.end(); ++each) {
            const std::string name = each->first;
            if (name.compare(0, ours.size(), ours) != 0) break;
            if (name.substr(name.rfind('.')) != suffix) continue;
            const VerilatedVar* const found = each->second->varFind(signal.c_str());
            if (found) return {found->name(), found->datap(), int(8 * found->entSize())};
        }
        return {};
    }

private:
    BUSLOOM_CLASS top_;
};

}  // namespace

Instance* BUSLOOM_MAKER() { return new Copy; }
