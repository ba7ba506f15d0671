// One copy of a verilated design. Only instance.cpp knows its class, so all else is compiled once for every design.
#pragma once

#include <string>
#include <vector>

class Instance {
public:
    struct Signal {
        const char* name;
        void* storage;
        int width;
    };
    struct Clock {
        const char *name, *reset;
        bool reset_active_low;
    };
    struct Prefix {
        const char *usual, *chosen;
    };

    std::vector<Signal> pins;
    std::vector<Clock> clocks;
    std::vector<Prefix> prefixes;

    virtual ~Instance() = default;
    virtual void eval() = 0;
    // A public signal of an instance in the top module. One that is not there has no width.
    virtual Signal find(const std::string& instance, const std::string& signal) const = 0;
};

Instance* new_Vtop();
Instance* new_Vpart();  // if the kind's `Fabric` in Python has a `second`
