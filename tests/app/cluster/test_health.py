import contextlib
import random

import pytest
from busloom.app.cluster.health import check
from busloom.app.cluster.questions import collective
from busloom.base import InputError

COLUMNS = {"all_reduce": "sum -1", "all_gather": "none -1", "reduce_scatter": "sum -1", "alltoall": "none -1"}
COLUMNS |= {"sendrecv": "sum -1", "broadcast": "none 0", "reduce": "sum 0"}


def log(operation="all_reduce", nodes=1, gbs=lambda size: 470, gpu="NVIDIA H100 80GB HBM3", wrong=0):
    """The output of a test whose bus bandwidth is ``gbs``, after 30 µs."""
    ranks = 8 * nodes
    factor = {"all_reduce": 2 * (ranks - 1) / ranks, "sendrecv": 1, "broadcast": 1, "reduce": 1}.get(
        operation, (ranks - 1) / ranks
    )
    shares = ranks if operation in ("all_gather", "reduce_scatter", "alltoall") else 1
    lines = ["# nThread 1 nGpus 1 minBytes 1024 maxBytes 4294967296 step: 4(factor)", "# Using devices"]
    lines += [
        f"#  Rank {rank:2} Group  0 Pid 7 on gpu{rank // 8} device  {rank % 8} [0x1b] {gpu}"
        for rank in range(ranks)
    ]
    lines += ["#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong"]
    for size in (1 << power for power in range(10, 33, 2)):
        time = 30 + size * factor / gbs(size) / 1e3
        half = f"{time:9.1f} {size / time / 1e3:7.2f} {size * factor / time / 1e3:7.2f}"
        in_place = "N/A" if operation in ("alltoall", "sendrecv") else 0
        lines.append(
            f"{size:12} {size // 4 // shares:12} float {COLUMNS[operation]} {half} {wrong} {half} {in_place}"
        )
    return "\n".join([*lines, "# Out of bounds values : 0 OK", "# Avg bus bandwidth : 1", ""])


@pytest.fixture
def checked(tmp_path):
    def run(text, *args, encoding="utf-8", **options):
        (tmp_path / "run.txt").write_bytes(text.encode(encoding))
        return check(tmp_path / "run.txt", *args, **options).to_json()

    return run


def test_each_collective_is_told_from_its_columns(checked):
    tables = checked("".join(log(operation, 2) for operation in COLUMNS))["tables"]
    assert [(table["collective"], table["ranks"], table["nodes"], table["rows"]) for table in tables] == [
        (name, 16, 2, 12) for name in COLUMNS
    ]


PASTES = {
    "windows": lambda text: text.replace("\n", "\r\n"),
    "srun": lambda text: "".join(f" 0: {line}\n" for line in text.splitlines()),
    "mpirun": lambda text: "".join(
        f"[1,0]<stdout>:{line}\n" for line in text.replace(" -1", " -1[1,0]<stdout>:").splitlines()
    ),
    "timestamps": lambda text: "".join(
        f"2026-01-02T03:04:05Z pod-0 | {line}\n" for line in text.splitlines()
    ),
    "quoted": lambda text: (
        "Is this slow?\n```\n" + "".join(f"> \x1b[32m{line}\x1b[0m\n" for line in text.splitlines()) + "```"
    ),
    "chatter in rows": lambda text: text.replace(" -1", " -1gpu0:12:13 [0] NCCL INFO Channel 00 via P2P\n"),
    "old columns": lambda text: text.replace("sum -1", "sum").replace(" 0\n", " 2e-07\n"),
    "last rank only": lambda text: text[text.index("#  Rank 15") :],
}


@pytest.mark.parametrize("paste", PASTES)
def test_a_log_reads_the_same_however_it_was_pasted(checked, paste):
    clean = log(nodes=2)
    assert checked(PASTES[paste](clean), encoding="utf-16") == checked(clean)


def test_rows_alone_give_the_ranks_and_a_cut_row_is_dropped(checked):
    rows = "\n".join(line for line in log(nodes=4).splitlines() if not line.startswith("#"))
    (table,) = checked(rows[: rows.rindex("float") + 34])["tables"]
    assert (table["collective"], table["ranks"], table["rows"]) == ("all_reduce", 32, 11)


@pytest.mark.parametrize(
    ("text", "system", "level", "words"),
    [
        (log(), None, None, ""),
        (log(nodes=4, gbs=lambda size: 340), "dgx-h100", None, ""),
        (log(nodes=4, gbs=lambda size: 170), None, None, ""),
        (log(nodes=4, gbs=lambda size: 170), "dgx-h100", "scale_out", "half"),
        (log(nodes=4, gbs=lambda size: 48), "dgx-h100", "scale_out", "1/8"),
        (log(nodes=4, gbs=lambda size: 3), None, "scale_out", "TCP"),
        (
            "gpu0:1:1 [0] NCCL INFO Using network Socket\n" + log(nodes=2, gbs=lambda size: 90),
            None,
            "scale_out",
            "sockets",
        ),
        (log(nodes=2, gbs=lambda size: 450 if size < 1e8 else 90), None, "scale_out", "collapses"),
        (log(gbs=lambda size: 12), None, "scale_up", "peer-to-peer"),
        (log(wrong=3), None, "scale_up", "wrong values"),
    ],
    ids=range(10),
)
def test_verdicts(checked, text, system, level, words):
    found = checked(text, system)
    assert (found["healthy"], found["level"]) == (level is None, level)
    assert words in (found["cause"] or "")


def test_a_saved_calibration_brings_the_model_to_the_log(checked, tmp_path):
    text = log("all_gather", nodes=4, gbs=lambda size: 160)
    found = checked(text, "dgx-h100", save_calibration=tmp_path / "ours.json", plot=tmp_path / "plot.png")
    assert not found["healthy"] and (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    calibrated = {"cluster.calibration": found["calibration"]}
    assert collective(
        "dgx-h100", "all_gather", "4 GiB", overrides=calibrated, ranks=32
    ).busbw_gbs == pytest.approx(160, rel=0.04)
    assert checked(text, "dgx-h100", overrides=calibrated)["healthy"]


def test_what_is_no_log_is_refused(checked):
    with pytest.raises(InputError, match=r"run\.txt: holds no rows"):
        checked("Segmentation fault\n")


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_log_never_gives_a_traceback(checked, seed):
    chance = random.Random(seed)
    for _ in range(25):
        words = log(chance.choice(list(COLUMNS)), chance.choice([1, 2])).split(" ")
        for _ in range(30):
            words[chance.randrange(len(words))] = chance.choice(
                ["", "0", "\n", "99999", "nan", "inf", "-1", "1e999"]
            )
        with contextlib.suppress(InputError):
            assert checked(" ".join(words))["tables"]
