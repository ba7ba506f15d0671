"""What every kind of design has in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import field_validator

from ..base.errors import InputError
from ..base.schema import Schema, normal_key
from .names import ModuleName
from .top import Top

Target = Literal["generic", "ecp5", "ice40", "xc7"]


class Region(NamedTuple):
    """A subordinate in an address map."""

    name: str
    base: int
    size: int
    port: str
    """The prefix of its pins."""
    readers: Sequence[str]
    """The prefixes of the managers that may read it."""
    writers: Sequence[str]


class Design(Schema):
    """The checked, frozen parameters of one block: the contents of a design file."""

    kind: str
    """Which block this is."""
    name: ModuleName
    """The top module, and the prefix of every other module."""
    target: Target = "generic"
    """The FPGA family. It may change how logic is written, never what it does."""

    @field_validator("kind")
    @classmethod
    def _is_this_kind(cls, kind: str) -> str:
        own = cls.model_fields["kind"].default
        if normal_key(kind) != own:
            raise InputError(f"a {cls.__name__} is of kind {own!r}, not {kind!r}")
        return own

    @abstractmethod
    def top(self) -> Top:
        """The hardware, with the names of its ports."""

    def regions(self) -> Sequence[Region]:
        """The address map, if the design has one."""
        return ()

    def fingerprint(self) -> str:
        """Text that differs whenever the hardware may. A design that reads other files adds them."""
        return self.model_dump_json()
