"""Derived graphs are kept in the user's cache, under names that change with the code that they came from."""

import inspect
import logging
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from ftgan.files.digests import digest
from ftgan.files.writing import write_whole

log = logging.getLogger(__name__)

_NETWORK_PACKAGES = ("alignment", "recognition", "ftgan/models")


def cache_file(description: str, *classes: type) -> Path:
    """Where a graph is kept. It depends on the networks' packages, and on the source files of these classes."""
    sources = b"".join(Path(inspect.getfile(one)).read_bytes() for one in classes)
    name = digest(f"{description} {_packages_digest()} ".encode() + sources)
    return user_cache_path("ftgan") / "graphs" / f"{name}.graph"


def read_cached(file: Path) -> bytes | None:
    """None if it is missing or damaged. A graph with overwritten weights would still load, so it has a checksum."""
    try:
        content = file.read_bytes()
    except OSError:
        return None
    checksum, _, model = content.partition(b"\n")
    return model if checksum == digest(model).encode() else None


def write_cached(file: Path, model: bytes) -> None:
    try:
        write_whole(file, digest(model).encode() + b"\n" + model)
    except OSError:
        _warn_once(f"{file.parent} can't be written, so each start is as slow.")


@cache
def _packages_digest() -> str:
    folders = [Path(__file__).parents[3] / name for name in _NETWORK_PACKAGES]
    return digest(b"".join(file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py"))))


@cache
def _warn_once(message: str) -> None:
    log.warning(message)
