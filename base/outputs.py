"""Writing a set of files into a user's folder without destroying any work of theirs."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from .errors import InputError
from .files import write_whole

FORMAT = 1


def write_set(folder: Path, owner: str, files: Mapping[str, str], *, force: bool = False) -> None:
    """Write ``files`` by name, and remove those of ``owner``'s last set that are not in this one.

    A hidden record holds the hash of each file written. If one in the way was not written here, or has been
    changed since, nothing is written unless ``force``.
    """
    record = folder / f".{owner}.busloom.json"
    before = _recorded(record)
    now = {name: [_digest(text.encode())] for name, text in files.items()}
    ours = {name: [*before.get(name, ()), *now.get(name, ())] for name in before | now}

    def is_ours(name: str) -> bool:
        try:
            return _digest((folder / name).read_bytes()) in ours[name]
        except OSError:
            return False

    for name in files:
        if not force and (folder / name).exists() and not is_ours(name):
            problem = (
                "it has been changed since busloom wrote it" if name in before else "busloom did not write it"
            )
            raise InputError(
                f"{problem}; move it, choose another folder, or give --force", file=folder / name
            )

    _record(record, ours)  # both old and new, in case this run is cut short
    for name, text in files.items():
        write_whole(folder / name, text)
    for name in before.keys() - now.keys():
        if is_ours(name):
            (folder / name).unlink()
    _record(record, now)


def _recorded(record: Path) -> dict[str, list[str]]:
    """Without a sound record, only a file that is already as it should be counts as ours."""
    try:
        files = json.loads(record.read_bytes())["files"]
        return {name: list(hashes) for name, hashes in files.items() if Path(name).name == name}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _record(record: Path, files: Mapping[str, list[str]]) -> None:
    write_whole(record, json.dumps({"format": FORMAT, "files": files}, indent=1) + "\n")


def _digest(content: bytes) -> str:
    """A checkout with other line ends has not changed the file."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
