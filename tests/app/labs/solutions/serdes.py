"""Any student's lab 6, from the handout's equation, commands and pulse."""

import json
import re

import numpy as np
from busloom.app import eye
from lab_support import answer

PERSONAL = ["scrambler", "descrambler", "lane", "ber", "wrong_bits", "ctle", "dfe", "eye"]


def solve(folder, drawn):
    tap, last = drawn.taps
    for file in (folder / "scrambler.py", folder / "descrambler.py"):
        text = file.read_text().replace("58", str(last))
        file.write_text(text.replace("[19:51]", f"[{last - tap}:{last - tap + 32}]"))

    def through(**keys):
        return eye(folder / "serdes.toml", **{"ffe": [1], "ctle_db": 0, "dfe_taps": 0} | keys)

    mild, (loss_db, ctle_db) = through(loss_db=drawn.mild_db), drawn.peaked
    answer(
        folder,
        ber=f"{mild.ber:.2e}",
        wrong_bits=round(1e6 * mild.rtl["wrong_bits"] / mild.rtl["bits_received"]),
        ctle=f"{through(loss_db=loss_db, ctle_db=ctle_db).eye_height:.3f}",
        dfe=f"{through(loss_db=drawn.dfe_db, dfe_taps=8).dfe[0]:.3f}",
    )

    pulse = json.loads(re.search(r"pulse = (.*)", (folder / "README.md").read_text())[1])
    matrix = np.array([np.convolve(pulse, row) for row in np.eye(6)]).T
    aim = np.zeros(len(matrix))
    aim[2:4] = 1, 0.3 - drawn.line.ctle_db / 48
    taps = np.linalg.lstsq(matrix, aim)[0].round(3).tolist()
    keys = {"loss_db": drawn.line.loss_db, "ctle_db": drawn.line.ctle_db, "ffe": taps, "dfe_taps": 1}
    (folder / "channel.toml").write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))
