import pytest
from busloom.base import InputError
from busloom.models.classroom import ring_allreduce_time


@pytest.mark.parametrize(
    ("params", "gpus", "gbs", "sent_gb", "exposed_ms", "bottleneck"),
    [
        (7e9, 8, 450, 24.5, 5.44, "compute"),
        (70e9, 64, 50, 275.6, 551.25, "mixed"),
        (7e9, 8, 16, 24.5, 153.1, "mixed"),
        (70e9, 64, 100, 275.6, 275.6, "compute"),
        (7e9, 8, 10, 24.5, 245, "mixed"),
        (7e9, 8, 9.8, 24.5, 250, "communication"),
        (7e9, 1, 450, 0, 0, "compute"),
    ],
)
def test_worked_examples(params, gpus, gbs, sent_gb, exposed_ms, bottleneck):
    result = ring_allreduce_time(params, gpus, gbs, dtype_bytes=2)
    assert (result.data_gb, result.algo_bw_gb) == pytest.approx((2 * params / 1e9, sent_gb), rel=1e-3)
    assert result.time_ms == result["time_ms"] == pytest.approx(exposed_ms, rel=1e-3)
    assert result.bottleneck.startswith(bottleneck)


@pytest.mark.parametrize(
    "bad", [{"num_gpus": 0}, {"link_bw_gbs": 0}, {"model_params": float("nan")}, {"overlap_factor": 2}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        ring_allreduce_time(**{"model_params": 1e9, "num_gpus": 8, "link_bw_gbs": 50} | bad)
