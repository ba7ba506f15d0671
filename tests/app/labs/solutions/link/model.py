CLOCK_GHZ = 1
HEADER_BYTES = 24
BYTES_A_CYCLE = 4 * 128 / 130 * 0.996
PIPELINES = 63


def packet_cycles(payload):
    return (payload + HEADER_BYTES) / BYTES_A_CYCLE


def goodput(credits, payload, wire_delay):
    loop = 2 * wire_delay + PIPELINES + packet_cycles(payload) + payload / 4
    return CLOCK_GHZ * payload / max(packet_cycles(payload), loop / credits)


def noisy_goodput(payload, wire_delay, ber):
    lost = 1 - (1 - ber) ** (8 * (payload + HEADER_BYTES))
    replay = 2 * wire_delay + PIPELINES + 1.5 * packet_cycles(payload)
    return CLOCK_GHZ * payload / (packet_cycles(payload) + replay * lost / (1 - lost))
