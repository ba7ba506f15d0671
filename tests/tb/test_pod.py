"""Collectives on a pod. Whatever is compiled is left to `make soak`, since a link takes long to build."""

from collections import defaultdict, deque

import numpy as np
import pytest
from busloom.app import measure, replay, sweep
from busloom.base import InputError
from busloom.base.errors import CheckError
from busloom.models.schedules import COLLECTIVES, SUMS
from busloom.models.traffic import Traffic
from busloom.rtl import load_design
from busloom.rtl.pod import PodDesign
from busloom.tb.harness import Bench
from busloom.tb.measure import measure_once, record
from busloom.tb.native.recording import Stay
from busloom.tb.pod import resets, timing
from busloom.tb.pod.algorithms import Collective, collective
from busloom.tb.pod.collectives import measure_collective, run_collective
from busloom.tb.regression import run_bench
from support import assert_harnesses_agree, failures

STAR, RING = load_design("pod_star"), load_design("pod_ring")
MESH = load_design("pod_ring", {"topology": "full_mesh"})
BETWEEN_CHIPS = [name for name in COLLECTIVES if name not in SUMS]
RUNS = [
    (each, name) for each in (STAR, RING, MESH) for name in COLLECTIVES if each.reduces or name not in SUMS
]
each_run = pytest.mark.parametrize(("design", "name"), RUNS, ids=lambda each: getattr(each, "topology", each))
each_pod = pytest.mark.parametrize("design", [STAR, RING, MESH], ids=lambda each: each.topology)


def as_numpy_has_it(name, data):
    chips = len(data)
    parts, total = data.reshape(chips, chips, -1), data.sum(axis=0, dtype=data.dtype)
    if name == "all-to-all":
        return [np.concatenate([parts[source, chip] for source in range(chips)]) for chip in range(chips)]
    if name == "all-gather":
        return [np.concatenate([parts[chip, chip] for chip in range(chips)])] * chips
    return np.split(total, chips) if name == "reduce-scatter" else [total] * chips


def play(schedule, memories):
    """Perfect links, and chips that do as their settings say. Each sends as soon as its `needs` let it."""
    settings, chips = schedule.settings, schedule.chips
    flows, queues, arrived, done = defaultdict(list), defaultdict(deque), [0] * chips, defaultdict(int)
    for source, dest, *transfer in np.reshape(settings["transfers"], (-1, 5)):
        flows[source, dest].append(transfer)
    for packet, needs in zip(schedule.packets, schedule.needs or [0] * len(schedule.packets), strict=True):
        queues[packet.source].append((packet, needs))
    while any(queues.values()):
        chip = next(chip for chip, queue in queues.items() if queue and queue[0][1] <= arrived[chip])
        source, dest, flits, *_ = queues[chip].popleft()[0]
        step, start = divmod(done[source, dest], settings["part_flits"])
        (read, write, adds), span = flows[source, dest][step], slice(start, start + flits)
        memories[dest, write, span] = memories[source, read, span] + memories[dest, write, span] * int(adds)
        done[source, dest] += flits
        arrived[dest] += 1


def mapped(schedule, settings):
    path = bytes(settings["memory"]).decode()
    return np.memmap(path, "<u4", "r+").reshape(schedule.chips, -1, schedule.shape[2])


@pytest.mark.parametrize("chips", [2, 5])
@pytest.mark.parametrize("name", BETWEEN_CHIPS)
def test_each_algorithm_gives_what_numpy_does(name, chips):
    design, results = load_design(RING, {"chips": chips}), []
    schedule = collective(design, name, 50 * chips, Traffic(load=1, packet_flits=3))
    data = np.random.default_rng(chips).integers(1 << 32, size=schedule.shape, dtype=np.uint32)
    with schedule.loaded(data, results) as settings:
        play(schedule, mapped(schedule, settings))
    wanted = as_numpy_has_it(name, data.reshape(chips, -1))
    for found in (results[0], schedule.expected(data)):
        assert np.array_equal(found.reshape(chips, -1), wanted)


@pytest.mark.parametrize("name", BETWEEN_CHIPS)
def test_one_wrong_bit_at_one_chip_is_found(name):
    schedule = collective(RING, name, 40, Traffic(load=1))
    words = rf"{name}, seed 5: chip 3 ends with 1 wrong words. Word \d+ is 0x\w+, and NumPy gives"
    with pytest.raises(CheckError, match=words), schedule.running(5) as settings:
        play(schedule, memories := mapped(schedule, settings))
        memories[3, -1, -1] ^= 1 << 31


def test_collectives_with_the_same_packets_are_told_apart():
    first, second = (collective(RING, name, 40, Traffic(load=1)) for name in ("all-gather", "Reduce_Scatter"))
    assert isinstance(first, Collective) and first.packets == second.packets and first.digest != second.digest


@pytest.mark.parametrize(
    ("design", "keys", "words"),
    [
        ("pod_ring", {"collective": "switch-allreduce"}, 'set topology = "switch" and switch.reduce = true'),
        ("pod_8", {"collective": "switch-allreduce", "overrides": ["switch.reduce=false"]}, "set switch.red"),
        ("mesh_4x4", {"collective": "switch-allreduce"}, "needs a pod whose switch reduces"),
        ("pod_8", {"collective": "all-gather", "collective_flits": 0}, "must be from 1 to 4,194,304"),
        ("pod_8", {"collective": "all-gather", "collective_flits": 1 << 23}, "which is 64 MiB a chip"),
        ("pod_8", {"collective": "broadcast"}, "'broadcast' is not a collective"),
        ("pod_ring", {"load": 0.1, "overrides": ["switch.queues=voq"]}, "switch.queues: .* has no switch"),
    ],
)
def test_what_cannot_be_run_is_refused_at_once(design, keys, words):
    with pytest.raises(InputError, match=words):
        measure(design, **keys)


def test_data_of_the_wrong_shape_is_refused():
    with pytest.raises(InputError, match="a row for each of the 4 chips"):
        run_collective(RING, "all-gather", np.zeros((3, 8), np.int32))
    with pytest.raises(InputError, match=r"a row of 20 bytes .* pad it to 32"):
        run_collective(RING, "all-gather", np.zeros((4, 5), np.int32))


def test_packets_cross_links_and_switch_in_icarus(tmp_path):
    design = load_design(STAR, {"chips": 2, "link.max_payload": 16, "link.credits": 4})
    assert failures(design, tmp_path, simulator="icarus", only="packets_end_anywhere") == []


@pytest.mark.soak
@each_run
def test_the_rtl_gives_what_numpy_does_through_bit_errors(design, name):
    noisy, seed = design.replace(bit_error_rate=1e-4), 3
    clean, slowed = (measure_collective(each, name, 3001, seed) for each in (design, noisy))
    assert sum(clean.counters["naks"]) == 0 < sum(slowed.counters["naks"])
    assert slowed.cycles > 1.05 * clean.cycles
    if SUMS.get(name) != "bf16":
        data = np.random.default_rng(seed).integers(-(1 << 31), 1 << 31, (design.chips, 600), np.int32)
        assert np.array_equal(run_collective(noisy, name, data).results, as_numpy_has_it(name, data))


@pytest.mark.soak
@each_run
def test_the_model_predicts_the_time(design, name):
    """It leaves out the order in which a ring's packets meet, which matters while they are few."""
    is_contended = (design.topology, name) == ("ring", "all-to-all")
    for flits in [1, 6000] if is_contended else [1, 60, 250, 1000, 6000]:
        cycles = measure_collective(design, name, flits).cycles
        assert cycles > timing.bound_cycles(design, name, flits)
        assert timing.predicted_cycles(design, name, flits) == pytest.approx(cycles, rel=0.05)


@pytest.mark.soak
def test_a_rings_all_to_all_nears_the_bound_of_shortest_paths():
    """Of 8 chips' parts, each link must carry 1 + 2 + 3 + 4 / 2, as much as a chip's whole buffer."""
    design, flits = load_design(RING, {"chips": 8}), 40_000
    bound = flits / timing.payload_rate(design)
    assert timing.bound_cycles(design, "all-to-all", flits) == pytest.approx(bound)
    assert bound > 0.9 * measure_collective(design, "all-to-all", flits).cycles


@pytest.mark.soak
def test_eight_chips_near_their_bounds():
    design, flits = load_design("pod_8"), 10_000
    cycles = {name: measure_collective(design, name, flits).cycles for name in COLLECTIVES}
    assert all(timing.bound_cycles(design, name, flits) > 0.9 * cycles[name] for name in cycles)
    assert cycles["ring-allreduce"] > 1.55 * cycles["switch-allreduce"]


@pytest.mark.soak
@pytest.mark.parametrize("pattern", ["uniform", "tornado", "bitcomp", "incast"])
@pytest.mark.parametrize(
    "design",
    [load_design(RING, {"chips": 8}), load_design(STAR, {"chips": 4}), MESH],
    ids=lambda d: d.topology,
)
def test_nothing_deadlocks_past_saturation(design, pattern):
    """The driver fails a run that stalls, and goes on until every packet that it has begun has arrived."""
    keys = {"pattern": pattern, "load": 1, "cycles": 4000, "warmup": 0, "sink_ready": 0.4}
    for flits, rate in ((1, 0), (700, 0), (20, 1e-4)):
        found = measure_once(design.replace(bit_error_rate=rate), Traffic(packet_flits=flits, **keys))
        assert found.packets and found.accepted < 0.41


@pytest.mark.soak
@each_pod
def test_the_links_stepped_apart_behave_as_the_whole_verilog(design):
    assert_harnesses_agree(design, Traffic(load=0.9, packet_flits=11, cycles=200, warmup=0))


@pytest.mark.soak
@each_pod
def test_a_recording_follows_each_flit_along_its_route(design):
    recording = record(design, Traffic(load=0.5, warmup=0, cycles=400))
    stays = Stay._make(recording.stays.T)
    assert len(recording.trips) > 50
    for number, (source, dest, *_) in enumerate(recording.trips):
        places = [
            recording.places[each] for each in stays.place[(stays.packet == number) & (stays.flit == 0)]
        ]
        visited = [source, *(place.channel for place in places if place.role == "queue")]
        assert visited == (
            timing.route(design, source, dest) if source != dest or design.has_switch else [dest]
        )


@pytest.mark.soak
@pytest.mark.parametrize(
    ("topology", "chips", "rounds"), [("switch", 2, 100), ("ring", 4, 25), ("full_mesh", 2, 25)]
)
def test_two_resets_in_a_row_leave_nothing_wrong_and_unmarked(topology, chips, rounds, tmp_path):
    link = {"credits": 4, "max_payload": 16, "header_bytes": 12, "wire_delay": 1}
    design = PodDesign.parse(
        {"name": "tiny", "chips": chips, "topology": topology, "link": link, "switch": {"reduce": True}}
    )
    bench = Bench(resets.__name__, {"rounds": rounds}, resets.with_own_resets)
    outcomes = run_bench(design, bench, tmp_path, only="" if design.reduces else "two_resets")
    assert outcomes and not [f"{each.failure} (seed {each.seed})" for each in outcomes if each.failure]


@pytest.mark.soak
def test_the_commands_take_a_pod(tmp_path):
    keys = {"collective": "switch-allreduce", "collective_flits": 500}
    curve = measure(STAR, **keys)
    rows = sweep(STAR, vary={"bit_error_rate": [0, 1e-4]}, **keys).rows
    assert curve.to_json()["completion_cycles"] == rows[0]["completion_cycles"] < rows[1]["completion_cycles"]
    assert replay(STAR, output=tmp_path, **keys).cycles == curve.completion_cycles + 1
