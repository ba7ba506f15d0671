"""The keys that describe a channel and its equalisers."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ...base.errors import InputError
from ...base.schema import Schema

_Tap = Annotated[float, Field(ge=-1e6, le=1e6)]


class Channel(Schema):
    """The transmitter's levels lie between -1 and 1. A UI is one symbol's time."""

    gbaud: float = Field(default=32.0, gt=0, le=1000)
    """Symbols a nanosecond. It places Nyquist in a Touchstone file."""
    loss_db: float = Field(default=16.0, ge=0, le=80)
    """The loss at Nyquist of a smooth line, part skin effect and part dielectric."""
    touchstone: str | None = None
    """A file of 2-port or 4-port S-parameters, in place of ``loss_db``."""
    snr_db: float = Field(default=42.0, ge=-10, le=200)
    """The mean power of the unequalised symbols at the transmitter, over the receiver's noise."""
    jitter_ui: float = Field(default=0.01, ge=0, le=0.1)
    """Random jitter, rms."""
    bounded_jitter_ui: float = Field(default=0.0, ge=0, le=0.3)
    """Deterministic jitter, peak to peak, as two equally likely offsets."""
    ppm: float = Field(default=0.0, ge=-1000, le=1000)
    """How far the receiver's oscillator is off, which clock recovery must take out."""
    ffe: tuple[_Tap, ...] | None = Field(default=None, min_length=1, max_length=16)
    """The transmitter's taps, earliest first; ``[1]`` for none. By default the best three are found."""
    ctle_db: float | None = Field(default=None, ge=0, le=30)
    """The CTLE's peaking; 0 for none. By default the best is found."""
    dfe_taps: int = Field(default=8, ge=0, le=64)
    """Postcursors that the receiver's DFE cancels; 0 for none."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.touchstone is not None and "loss_db" in self.model_fields_set:
            raise InputError("a Touchstone file has its own loss; give one of the two", key="loss_db")
        if self.ffe is not None and max(self.ffe) <= max(0, -min(self.ffe)):
            raise InputError("the largest tap must be positive, as in [-0.1, 0.8, -0.1]", key="ffe")
        return self
