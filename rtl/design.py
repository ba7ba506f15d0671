"""What every kind of design has in common."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from pydantic import field_validator

from ..base.errors import InputError
from ..base.files import user_path
from ..base.schema import Schema, normal_key
from .names import ModuleName
from .plugin import Plug, anchored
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

    @classmethod
    def parse(cls, table: Mapping[str, Any], *, file: object = "") -> Self:
        """A plug-in's file is looked for beside the design's, and then in the current folder."""
        return super().parse(anchored(table, user_path(str(file) or ".").parent), file=file)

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

    def plugs(self) -> Sequence[Plug]:
        """One for each key that names a plug-in of hardware."""
        return ()

    def fingerprint(self) -> str:
        """Text that differs whenever the hardware may. A design that reads other files adds them."""
        return self.model_dump_json() + "".join(plug.fingerprint() for plug in self.plugs())
