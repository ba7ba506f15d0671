PACKET = 127
FLIT_CYCLES = 1.059
FIXED = 81
STORED = 5.03
ADDERS = 9


def hop(flits, wire_delay):
    return FIXED + 2 * wire_delay + STORED * flits


def switch_cycles(flits, wire_delay):
    first = min(flits, PACKET)
    return hop(first, wire_delay) + ADDERS + (flits - first) * FLIT_CYCLES


def ring_cycles(chips, flits, wire_delay):
    part = flits / chips
    first = min(part, PACKET)
    step = max(hop(first, wire_delay), part * FLIT_CYCLES)
    return (2 * chips - 3) * step + hop(first, wire_delay) + (part - first) * FLIT_CYCLES
