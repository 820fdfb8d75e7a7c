"""Writing files whole or not at all, and keeping two processes out of one folder."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ftgan.errors import FtganError


@contextmanager
def replacing(target: Path, private: bool = False) -> Iterator[Path]:
    """Yield a hidden path to write to, which becomes `target` only if the block succeeds.

    Only its owner can read a `private` file.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".ftgan-{uuid.uuid4().hex}.partial")
    try:
        if private:
            partial.touch(0o600)
        yield partial
        partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename, error.filename2 = str(target), None
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_whole(target: Path, content: bytes, private: bool = False) -> None:
    with replacing(target, private) as partial:
        partial.write_bytes(content)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Create `folder` and hold it against other ftgan processes. Clears what a killed one left half-written."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".ftgan.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise FtganError(f"Another ftgan process is writing to {folder}. Wait for it, or use another folder.") from None
    try:
        for partial in folder.rglob(".ftgan-*.partial"):
            partial.unlink()
        yield
    finally:
        lock.release()


def stamp(path: Path) -> str:
    """Text that changes when the file does."""
    try:
        status = path.stat()
    except OSError as error:
        return str(error.errno)
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
