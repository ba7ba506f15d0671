"""The lab `serdes`: mistakes that students make."""

import pytest
from lab_support import STUDENTS, assert_marks, changed, published, solved, starter


def test_mistakes_in_the_serdes_lab(tmp_path):
    files = {
        "scrambler.py": changed("serdes", "scrambler.py", "m.If(self.advance)", "m.If(1)"),
        "descrambler.py": changed("serdes", "descrambler.py", "line[32:], self.i", "line[32:], self.o"),
        "mapper.py": changed("serdes", "mapper.py", "self.bits[0]", "self.bits[1]"),
        "channel.toml": changed("serdes", "channel.toml", "0.662, -0.102, -0.092", "0.603, -0.269, 0.002"),
    }
    expected = {
        "scrambler": (7.5, "It was right until advance fell"),
        "descrambler": (0, "cycle 3: with i ="),
        "mapper": (5, "yours is a Gray code, but not that one"),
        "eye": (15, "the eye is open by"),
    }
    found = assert_marks(solved("serdes", tmp_path, files=files), expected)
    assert found["descrambler"].waves.is_file()


def test_the_serdes_lab_in_verilog(tmp_path):
    logic = """reg [57:0] line;
      assign o = i ^ line[50:19] ^ line[31:0];
      always @(posedge clk) if (rst) line <= {58{1'b1}}; else if (advance) line <= {%s, line[57:32]};"""
    files = {
        f"{block}.py": starter("serdes", f"{block}.py") for block in ("scrambler", "descrambler", "mapper")
    }
    files |= {
        "scrambler.v": starter("serdes", "scrambler.v", "assign o = i;", logic % "o"),
        "descrambler.v": starter("serdes", "descrambler.v", "assign o = i;", logic % "i"),
        "mapper.v": starter("serdes", "mapper.v", "= bits;", "= {bits[0], ^bits};"),
    }
    expected = {"scrambler": (15, ""), "descrambler": (15, ""), "mapper": (10, ""), "lane": (10, "")}
    assert_marks(solved("serdes", tmp_path, files=files), expected)


def test_the_handouts_pulse_is_the_one_that_the_release_gave():
    assert "pulse = [0.064, 0.362, 0.176, 0.087, 0.052, 0.034, 0.025, " in starter("serdes", "README.md")


@pytest.mark.soak
def test_the_published_taps_do_not_open_a_students_eye(tmp_path):
    channel = starter(
        "serdes",
        "channel.toml",
        "[1] ",
        "[-0.113, 0.662, -0.102, -0.092, -0.013, -0.018]",
        student=STUDENTS[0],
    )
    folder = published("serdes", tmp_path, STUDENTS[0])
    (folder / "channel.toml").write_text(channel.replace("dfe_taps = 0", "dfe_taps = 1"))
    assert_marks(folder, {"eye": (0, "the eye is")})
