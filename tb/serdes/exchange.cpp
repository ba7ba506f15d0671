// The near end sends zeros, which its scramblers make random, so each 1 at the far end is a wrong bit.
#include "exchange.h"

namespace {

class Zeros {
public:
    Zeros(Ends& ends, const Numbers&) : valid_(ends.models[FAR].pin("rx_valid")), data_(ends.models[FAR].pin("rx_data")) {}

    void drive(End) {}

    void sample(End end) {
        if (end == NEAR || !valid_.get()) return;
        for (int at = 0; 8 * at < data_.width(); ++at) wrong_ += __builtin_popcount(data_.bytes()[at]);
        received_ += data_.width();
    }

    void count(Numbers& counters) const {
        counters["bits_received"] = {0, received_};
        counters["wrong_bits"] = {0, wrong_};
    }

private:
    const Pin valid_, data_;
    int64_t received_ = 0, wrong_ = 0;
};

}  // namespace

int main(int count, char** arguments) { return exchange<Zeros>(count, arguments); }
