"""Installing a program from conda-forge into the cache, without root."""

import asyncio
import platform
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..base import progress
from ..base.errors import ToolError
from . import cache

CHANNEL = "conda-forge"
# A conda prefix cannot be moved, so it is built in place and this file, written last, says that it is whole.
_COMPLETE = "complete"


def platform_name() -> str:
    """Conda's name for this kind of machine, such as ``osx-arm64``."""
    system, machine = platform.system().lower().replace("darwin", "osx"), platform.machine()
    return f"{system}-{'64' if machine == 'x86_64' else machine}"


def installed_prefix(name: str) -> Path | None:
    prefix = cache.root() / "tools" / name
    return prefix if (prefix / _COMPLETE).exists() else None


def install(name: str, spec: str, *, reason: str, works: Callable[[], bool], by_hand: str = "") -> None:
    """Install ``spec`` as ``name``, unless another run has made it ``works`` while this one waited."""
    tools = cache.area("tools")
    prefix = tools / name
    try:
        with progress.task(f"Installing {name}"), FileLock(tools / "install.lock"):
            if works():
                return
            (prefix / _COMPLETE).unlink(missing_ok=True)
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_install(spec, prefix, reason))
            (prefix / _COMPLETE).write_text(spec)
    except Exception as error:  # rattler's errors share no base class
        raise ToolError(
            f"{reason}, and installing {spec} from conda-forge failed: {error}\n"
            f"Try again, or install it yourself and put it on PATH{by_hand and f' ({by_hand})'}"
        ) from None


async def solve(spec: str, platforms: Any = None, system: Sequence[Any] = ()) -> list[Any]:
    """The packages that ``spec`` needs here, or on other ``platforms`` with these virtual packages."""
    import rattler

    return await rattler.solve(
        [CHANNEL],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache.area("downloads") / "index"),
        platforms=platforms,
        virtual_packages=system or rattler.VirtualPackage.detect(),
    )


async def _install(spec: str, prefix: Path, reason: str) -> None:
    import rattler

    downloads, records = cache.area("downloads"), await solve(spec)
    megabytes = sum(record.size or 0 for record in records) / 1e6
    progress.notice(
        f"{reason}. Downloading {spec} from conda-forge ({len(records)} packages, up to {megabytes:.0f} MB) "
        f"into {prefix}. BUSLOOM_NO_DOWNLOAD=1 forbids this."
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
