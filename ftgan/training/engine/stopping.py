"""Letting a run save its state when a scheduler or `kill` asks it to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_STATUS = 128 + signal.SIGTERM


@contextmanager
def noting_sigterm() -> Iterator[threading.Event]:
    """Within the block, SIGTERM only sets the event. Python gives signals to the main thread alone."""
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield asked
        return
    before = signal.signal(signal.SIGTERM, lambda *_: asked.set())
    try:
        yield asked
    finally:
        signal.signal(signal.SIGTERM, before)


def ignore_sigterm(worker: int) -> None:
    """A scheduler signals the loading workers too, and their end would break the step that is to be saved."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
