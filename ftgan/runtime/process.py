"""Settings for the command line. They hold for the whole process, so the library leaves them alone."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

# Blocks this large go back to the system when freed. Smaller ones stay with the thread that had them.
_BLOCK_BYTES = 2**26
# How often one of torch's threads looks for work before it sleeps. Its default wastes cores that are shared.
_SPINS = 10_000
_INTERRUPTED_STATUS = 128 + signal.SIGINT


def tune_process() -> None:
    """Call it before torch is imported."""
    os.environ.setdefault("GOMP_SPINCOUNT", str(_SPINS))
    Image.core.set_block_size(_BLOCK_BYTES)
    # Pillow warns of odd metadata, and of sizes that ftgan allows.
    warnings.filterwarnings("ignore", module=r"PIL\.(Image$|\w+ImagePlugin)")


def stop_cleanly_on_interrupts() -> None:
    """The first Ctrl-C lets the work in hand wind down. A second ends the process at once, as a kill would."""

    def first_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED_STATUS))
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, first_interrupt)


@contextmanager
def importing_torch() -> Iterator[None]:
    """That makes many objects that live to the end. Searching them for garbage slows start-up and exit."""
    if "torch" in sys.modules:
        # A program that has run for a while has garbage of its own, which would never be freed.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
