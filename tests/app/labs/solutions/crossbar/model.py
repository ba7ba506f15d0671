def throughput(ports, cycles, rng):
    heads = [rng.randrange(ports) for _ in range(ports)]
    sent = 0
    for _ in range(cycles):
        wanted = {}
        for source, dest in enumerate(heads):
            wanted.setdefault(dest, []).append(source)
        for rivals in wanted.values():
            heads[rng.choice(rivals)] = rng.randrange(ports)
        sent += len(wanted)
    return sent / cycles / ports
