import pytest
from busloom.base import InputError, units


@pytest.mark.parametrize("text", ["16 MiB", "16MiB", "16 mib", "16M", "0x100_0000", "16_777_216", 16777216.0])
def test_one_size_however_it_is_typed(text):
    assert units.parse_size(text) == 1 << 24


@pytest.mark.parametrize("text", ["400 Gb/s", "400Gbps", "50 GB/s", "0.4 Tbit/s", "50000 MB/s"])
def test_bits_and_bytes_both_read_right(text):
    assert units.parse_bandwidth_gbs(text) == 50


@pytest.mark.parametrize(
    ("parse", "text", "words"),
    [
        (units.parse_bandwidth_gbs, 400, "bits or bytes"),
        (units.parse_bandwidth_gbs, "400 GBPS", "bits or bytes"),
        (units.parse_size, "16 Mb", "write MB for bytes"),
        (units.parse_size, "1,5 GB", "cannot read"),
        (units.parse_size, "0.3 B", "whole number of bytes"),
        (units.parse_size, True, "cannot read"),
        (units.parse_time_s, 150, "needs a unit"),
        (units.parse_integer, 2.5, "not a whole number"),
    ],
)
def test_what_is_ambiguous_is_refused(parse, text, words):
    with pytest.raises(InputError, match=words):
        parse(text)
