"""Reading a waveform as the student does: the pins at each rising edge of the clock."""

from pathlib import Path

from vcd.reader import TokenKind, tokenize

Sample = dict[str, int | str]


def samples(vcd: Path, clock: str = "aclk") -> list[Sample]:
    """The signals of the outermost module, just before each edge. An unknown value is text."""
    names: dict[str, list[str]] = {}
    settled: Sample = {}
    changes: Sample = {}
    found: list[Sample] = []
    depth = 0
    with vcd.open("rb") as file:
        for token in tokenize(file):
            if token.kind in (TokenKind.SCOPE, TokenKind.UPSCOPE):
                depth += 1 if token.kind is TokenKind.SCOPE else -1
            elif token.kind is TokenKind.VAR and depth == 1:
                names.setdefault(token.var.id_code, []).append(token.var.reference)
            elif token.kind in (TokenKind.CHANGE_SCALAR, TokenKind.CHANGE_VECTOR):
                code, value = (
                    token.scalar_change if token.kind is TokenKind.CHANGE_SCALAR else token.vector_change
                )
                changes |= dict.fromkeys(names.get(code, ()), int(value) if value in ("0", "1") else value)
            elif token.kind is TokenKind.CHANGE_TIME:
                if settled.get(clock) == 0 and changes.get(clock) == 1:
                    found.append(settled)
                settled, changes = settled | changes, {}
    return [*found, settled]


def handshakes(cycles: list[Sample], channel: str) -> list[Sample]:
    """The cycles in which a channel such as ``s00_axi_aw`` moves something."""
    return [cycle for cycle in cycles if cycle[f"{channel}valid"] == cycle[f"{channel}ready"] == 1]
