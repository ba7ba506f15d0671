"""Reading users' files however they were saved, and writing ours whole or not at all."""

import codecs
import os
import secrets
import tomllib
from pathlib import Path
from typing import Any

from .errors import InputError

MAX_TOML_BYTES = 1 << 20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, *, max_bytes: int) -> str:
    """The text of ``path`` with Unix line ends, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=path) from None
    if len(raw) > max_bytes:
        raise InputError(f"larger than the limit of {max_bytes:,} bytes; is it the right file?", file=path)
    for encoding in _encodings(raw):
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    raise InputError("not a text file; save it as UTF-8", file=path)


def read_toml(path: Path) -> dict[str, Any]:
    """The table in a TOML file."""
    text = read_text(path, max_bytes=MAX_TOML_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        mend = 'write each line as key = value, with text in straight quotes: size = "16 MiB"'
        raise InputError(f"not valid TOML: {error}; {mend}", file=path) from None


def write_whole(path: Path, content: str | bytes) -> None:
    """Write ``path`` so that a reader sees the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot write it: {reason}; choose another folder", file=path) from None


def _encodings(raw: bytes) -> list[str]:
    if marked := [encoding for mark, encoding in _MARKS if raw.startswith(mark)]:
        return marked[:1]
    if b"\0" in raw[:2]:
        return ["utf-16-be" if raw[0] == 0 else "utf-16-le"]
    return ["utf-8-sig", "cp1252"]
