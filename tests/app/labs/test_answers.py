"""The answer sheet, as people type and save it."""

import pytest
from busloom.app.labs.answers import answer_to, chosen, readings
from busloom.base import CheckError


@pytest.mark.parametrize(
    ("text", "unit", "values"),
    [
        *((text, "", [0.25]) for text in ["0.25", "0,25", ".25", "25 %", "1/4", "2.5e-1", "0,250", "0.25."]),
        *((text, "", [0.25]) for text in ["~0.25", "about 25 percent", "0.25 ± 0.01", "0.25 (step 2)"]),
        ("0.25 flits/cycle", "", [0.25]),
        ("25%", "%", [25]),
        ("-3", "", [-3]),
        ("six", "", [6]),
        ("3x", "", [3]),
        ("5.4k LUT4s", "", [5400]),
        ("1.2 x 10^3", "", [1200]),
        ("5,452", "", [5.452, 5452]),
        ("5 452", "", [5452]),
        ("$1,234,567", "", [1234567]),
        ("1.234,5", "", [1234.5]),
        ("1,234.5", "", [1234.5]),
        ("5 ms", "µs", [5000]),
        ("2 seconds", "ms", [2000]),
        ("400 Gb/s", "GB/s", [50]),
    ],
)
def test_a_number(text, unit, values):
    assert readings(text, unit) == pytest.approx(values)


@pytest.mark.parametrize(
    "text",
    ["0.2 or 0.3", "3-4", "0.2, 0.3", "nan", "inf", "1/0", "?", "9" * 400, "1/N", "0.2.5", "2 +", "(4)"],
)
def test_what_is_not_one_number_is_refused(text):
    with pytest.raises(CheckError, match="cannot read"):
        readings(text)


@pytest.mark.parametrize("text", ["wvalid", "WVALID", "W valid", "m00_axi_wvalid", "It is WVALID."])
def test_a_choice(text):
    assert chosen(text, ["awvalid", "wvalid"]) == "wvalid"


@pytest.mark.parametrize("text", ["awvalid or wvalid", "not wvalid", "valid"])
def test_hedging_is_no_choice(text):
    with pytest.raises(CheckError, match="write one of: awvalid, wvalid"):
        chosen(text, ["awvalid", "wvalid"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "line",
    [
        "my_share=0.25 # sure",
        "My Share: 0.25",
        "my-share = “0.25”",
        "my_share =\n\n0.25",
        "1. my_share\t0.25",
    ],
)
def test_a_line(tmp_path, line, encoding):
    sheet = f"# my_share = 9\nblank =\n\n# Step 2: what?\n{line}\nother = 3"
    (tmp_path / "answers.txt").write_text(sheet, encoding=encoding, newline="\r\n")
    assert answer_to("my_share", tmp_path, ["my_share", "blank"]) == "0.25"
    with pytest.raises(CheckError, match="not answered"):
        answer_to("blank", tmp_path, ["my_share", "blank"])


@pytest.mark.parametrize(
    ("sheet", "message"), [("share = 1\nshare = 2", "answered twice"), ("shre = 1", "is 'shre' meant for it")]
)
def test_a_slip_is_named(tmp_path, sheet, message):
    (tmp_path / "answers.txt").write_text(sheet)
    with pytest.raises(CheckError, match=message):
        answer_to("share", tmp_path, ["share"])
