"""Step 2: head-of-line blocking, in a few lines of Python."""

import random


def throughput(ports: int, cycles: int, rng: random.Random) -> float:
    """Packets a cycle that leave each input of a saturated switch with one FIFO for each input."""
    # Your model goes here. Draw each random number from `rng`: rng.randrange(ports), rng.choice(some_list).
    return 1.0


if __name__ == "__main__":
    for ports in (2, 4, 8, 64):
        print(f"{ports:3} ports: {throughput(ports, 10_000, random.Random(1)):.3f}")
