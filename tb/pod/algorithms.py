"""Collectives on real data: what each chip of a pod sends, and what NumPy says that it must end with."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.errors import CheckError, InputError
from ...base.files import unwritable
from ...models import schedules
from ...models.reduction import summed, to_bf16
from ...models.schedules import SUMS, Schedule
from ...models.traffic import Packet, Traffic
from ...rtl.pod import PodDesign
from . import timing

MAX_BYTES = 64 << 20
"""Of the data at each chip."""


class Transfer(NamedTuple):
    """One part of a chip's memory, sent to be stored in a part of another's, or added to it."""

    source: int
    dest: int
    read: int
    write: int
    adds: bool = False


@dataclass(frozen=True, kw_only=True)
class Collective(Schedule):
    """Data is an array of 32-bit words, by chip, part and word. A sum in the switch has a single part."""

    chips: int
    part_flits: int
    beat_words: int
    sum_tags: tuple[int, ...] = ()
    """The ``tdest`` and the ``tid`` of a sum in the switch."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.name} {super().digest}".encode()).hexdigest()

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.chips, 1 if self.name in SUMS else self.chips, self.part_flits * self.beat_words

    @property
    def settings(self) -> Mapping[str, int | Sequence[int]]:
        """What ``chips.h`` reads."""
        return {
            "transfers": [int(field) for transfer in self._transfers() for field in transfer],
            "part_flits": self.part_flits,
            "memory_words": self._memory_parts * self.shape[2],
            "sum": self.sum_tags,
        }

    @property
    def _memory_parts(self) -> int:
        """An all-to-all has a second buffer, for what arrives. The others work in place."""
        return self.shape[1] * (2 if self.name == "all-to-all" else 1)

    def _transfers(self) -> Iterator[Transfer]:
        """Those between two chips are in the order in which they are sent."""
        count = self.chips
        for chip in range(count):
            if self.name in SUMS:
                yield Transfer(chip, chip, 0, 0)
            elif self.name == "all-to-all":
                yield from (Transfer(chip, to, to, count + chip) for to in range(count) if to != chip)
            else:
                scatter = [((chip - 1 - step) % count, True) for step in range(count - 1)]
                gather = [((chip - step) % count, False) for step in range(count - 1)]
                steps = {"reduce-scatter": scatter, "all-gather": gather}.get(self.name, scatter + gather)
                yield from (Transfer(chip, (chip + 1) % count, part, part, adds) for part, adds in steps)

    def expected(self, data: np.ndarray) -> np.ndarray:
        """What each chip must end with. Part N is chip N's own, in an all-gather or a reduce-scatter."""
        if self.name == "all-to-all":
            return data.swapaxes(0, 1)
        if self.name == "all-gather":
            return np.broadcast_to(data[range(self.chips), range(self.chips)], data.shape)
        total = summed(SUMS.get(self.name, "int32"), data)
        return total[:, np.newaxis] if self.name == "reduce-scatter" else np.broadcast_to(total, data.shape)

    @contextmanager
    def loaded(self, data: np.ndarray, results: list[np.ndarray]) -> Iterator[Mapping[str, Sequence[int]]]:
        """Puts ``data`` into the chips' memories for a run, and what they end with into ``results``."""
        own, parts = range(self.chips), self.shape[1]
        with tempfile.TemporaryDirectory(prefix="busloom-") as folder:
            path = Path(folder) / "memories"
            try:
                with path.open("wb") as file:
                    for chip in data:
                        file.write(np.tile(chip, (self._memory_parts // parts, 1)).data)
            except OSError as error:
                raise unwritable(path, error) from None
            yield {"memory": list(os.fsencode(path))}
            memories = np.fromfile(path, "<u4").reshape(self.chips, self._memory_parts, -1)
        results.append(
            memories[own, own, np.newaxis] if self.name == "reduce-scatter" else memories[:, -parts:]
        )

    @contextmanager
    def running(self, seed: int) -> Iterator[Mapping[str, Sequence[int]]]:
        """On random data. Every word of every chip's result is checked."""
        data, results = self._random(np.random.default_rng(seed)), list[np.ndarray]()
        with self.loaded(data, results) as settings:
            yield settings
        for chip, (got, wanted) in enumerate(zip(results[0], self.expected(data), strict=True)):
            if len(wrong := np.flatnonzero(got != wanted)):
                word = wrong[0]
                raise CheckError(
                    f"{self.name}, seed {seed}: chip {chip} ends with {len(wrong):,} wrong words. "
                    f"Word {word:,} is {got.flat[word]:#010x}, and NumPy gives {wanted.flat[word]:#010x}"
                )

    def _random(self, rng: np.random.Generator) -> np.ndarray:
        if SUMS.get(self.name) != "bf16":
            return rng.integers(1 << 32, size=self.shape, dtype=np.uint32)
        halves = (*self.shape[1:-1], 2 * self.shape[-1])
        return np.stack([to_bf16(rng.standard_normal(halves, np.float32)) for _ in range(self.chips)]).view(
            "<u4"
        )


def collective(design: PodDesign, name: str, flits: int, traffic: Traffic) -> Collective:
    """``name`` on ``flits`` at each chip, in packets of the traffic's size if one was given."""
    name, chips = schedules.collective_named(name), design.chips
    size = traffic.packet_flits if "packet_flits" in traffic.model_fields_set else timing.packet_flits(design)
    if not 1 <= flits <= MAX_BYTES // design.beat_bytes:
        problem = (
            f"must be from 1 to {MAX_BYTES // design.beat_bytes:,}, which is {MAX_BYTES >> 20} MiB a chip"
        )
        raise InputError(f"{problem}, not {flits}", key="collective_flits")
    if name not in SUMS:
        listed, tags = schedules.collective(name, flits, [chips], chips, size), ()
    elif design.reduces:
        sizes = schedules.packet_sizes(flits, size, chips)
        listed = Schedule(name, [Packet(chip, chip, each, 0) for chip in range(chips) for each in sizes])
        tags = design.switch.sum_dest(SUMS[name]), design.switch.sum_id(SUMS[name])
    else:
        fix = "switch.reduce = true" if design.has_switch else 'topology = "switch" and switch.reduce = true'
        raise InputError(f"{design.name} has no switch that reduces; set {fix}", key="collective")
    if name == "all-to-all" and design.topology == "ring":
        listed = replace(listed, packets=_farthest_first(listed.packets, chips))
    note = (
        f"Every chip's result is checked against NumPy. The links' payload rate allows no less than "
        f"{timing.bound_cycles(design, name, flits):,.0f} cycles. With no bit errors and ready receivers, "
        f"the cluster model predicts {timing.predicted_cycles(design, name, flits, size):,.0f}."
    )
    return Collective(
        name,
        listed.packets,
        listed.needs,
        notes=[*listed.notes, note],
        chips=chips,
        part_flits=timing.part_flits(design, name, flits),
        beat_words=design.beat_bytes // 4,
        sum_tags=tags,
    )


def _farthest_first(packets: Sequence[Packet], chips: int) -> list[Packet]:
    """In each round of a ring's all-to-all, so that directions take turns and its last trips are short."""
    rounds = (packets[at : at + chips - 1] for at in range(0, len(packets), chips - 1))
    return [
        packet
        for each in rounds
        for packet in sorted(each, key=lambda packet: abs(2 * abs(packet.dest - packet.source) - chips))
    ]
