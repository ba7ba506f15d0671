"""Quantities as people type them. Bandwidth is for one direction, and GB is 10^9 bytes."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction

from .errors import InputError

_QUANTITY = re.compile(r"([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(.*)", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_LONGEST = 100
"""Characters in a quantity, and the largest exponent."""
_DECIMAL = {prefix: 1000**power for power, prefix in enumerate(["", "k", "m", "g", "t", "p"])}
_BINARY = {f"{prefix}i": 1024**power for power, prefix in enumerate("kmgtp", 1)}
_SECONDS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0}
_HERTZ = {f"{prefix}hz": float(scale) for prefix, scale in _DECIMAL.items()}
_MONEY = re.compile(
    r"\$?\s*((?:\d{1,3}(?:,\d{3})+|\d[\d_]*)(?:\.\d*)?(?:e\+?\d{1,2})?)\s*([a-z]*?)\s*(?:usd)?"
)
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}


def parse_integer(value: object) -> int:
    """A whole number: an integer, a float with no fraction, or text such as ``0x100_0000`` or ``1e6``."""
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and len(value) <= _LONGEST:
        _refuse_grouped(value)
        with suppress(ValueError):
            return int(value, 0)
        with suppress(InputError):
            number, unit = _split(value, example="16")
            if number.denominator == 1 and not unit:
                return int(number)
    raise InputError(f"{value!r} is not a whole number; write one such as 16 or 0x10")


def parse_size(value: object) -> int:
    """Bytes, from a whole number or from text such as ``16 MiB``, ``16MiB`` or ``1.5 GB``.

    A prefix alone (``16M``) is binary, as in linker scripts and nccl-tests.
    """
    _refuse_grouped(value)
    try:
        return parse_integer(value)
    except InputError:
        number, unit = _split(value, example="16 MiB")
    if re.fullmatch(r"[KMGTP]i?b", unit):
        raise InputError(f"{value!r} could be bits or bytes; write {unit[:-1]}B for bytes")
    scales = {f"{prefix}b": scale for prefix, scale in (_DECIMAL | _BINARY).items()}
    scales |= _BINARY | {prefix[0]: scale for prefix, scale in _BINARY.items()} | {"bytes": 1, "": 1}
    if unit.lower() not in scales:
        raise InputError(f"{value!r} has no unit of size; use B, KiB, MiB, GiB, kB, MB or GB")
    size = number * scales[unit.lower()]
    if size.denominator != 1:
        raise InputError(f"{value!r} is not a whole number of bytes")
    return int(size)


def parse_bandwidth_gbs(value: object) -> float:
    """GB/s, from text such as ``400 Gb/s``, ``400 Gbps`` or ``50 GB/s``. A bare number is refused."""
    number, unit = _split(value, example="400 Gb/s")
    match = re.fullmatch(r"((?i:[kmgtp]i?)?)(b|B|(?i:bits?|bytes?))(?i:/s|/sec|ps)", unit)
    # All capitals (GBPS) has lost the case that tells bits from bytes.
    if not match or unit.endswith(("BPS", "B/S")):
        raise InputError(f"{value!r} could be bits or bytes; write it like '400 Gb/s' or '50 GB/s'")
    in_bytes = match[2] == "B" or match[2].lower().startswith("byte")
    return float(number * (_DECIMAL | _BINARY)[match[1].lower()] / (1 if in_bytes else 8) / 10**9)


def parse_time_s(value: object) -> float:
    """Seconds, from text such as ``150 ns``."""
    return _scaled(value, _SECONDS, example="150 ns")


def parse_frequency_hz(value: object) -> float:
    """Hertz, from text such as ``1.6 GHz``."""
    return _scaled(value, _HERTZ, example="1.6 GHz")


def parse_dollars(value: object) -> float:
    """US dollars, from a number or from text such as ``5M`` or ``$2,500,000``."""
    match = _MONEY.fullmatch(str(value).strip().lower())
    if match and match[2] in _MULTIPLES:
        dollars = float(re.sub("[,_]", "", match[1])) * _MULTIPLES[match[2]]
        if 0 < dollars <= 1e12:
            return dollars
    raise InputError(f"cannot read {value!r}; write US dollars, up to 1e12, like 5M or 2500000")


def format_size(size: int) -> str:
    """``size`` in the largest binary unit that divides it."""
    for prefix, scale in reversed(_BINARY.items()):
        if size and size % scale == 0:
            return f"{size // scale} {prefix.capitalize()}B"
    return f"{size} B"


def format_time(seconds: float) -> str:
    """``seconds`` to four figures, in the unit that suits it."""
    if seconds == 0 or not math.isfinite(seconds):
        return f"{seconds:g} s"
    unit = next((unit for unit in ("s", "ms", "µs") if abs(seconds) >= _SECONDS[unit]), "ns")
    return f"{seconds / _SECONDS[unit]:.4g} {unit}"


def _refuse_grouped(value: object) -> None:
    if isinstance(value, str) and _GROUPED.fullmatch(value.strip()):
        raise InputError(f"{value!r} could be thousands or a fraction; write it in plain digits")


def _split(value: object, *, example: str) -> tuple[Fraction, str]:
    text = str(value).strip()
    match = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST else None
    if not match or "," in match[2]:
        raise InputError(f"cannot read {value!r}; write a number and a unit, like {example!r}")
    if abs(int(match[1].lower().partition("e")[2] or 0)) > _LONGEST:
        raise InputError(f"{value!r} is far out of range; write it like {example!r}")
    return Fraction(match[1].replace("_", "")), match[2]


def _scaled(value: object, scales: Mapping[str, float], *, example: str) -> float:
    number, unit = _split(value, example=example)
    if unit.lower() not in scales:
        raise InputError(f"{value!r} needs a unit; write it like {example!r}")
    return float(number) * scales[unit.lower()]
