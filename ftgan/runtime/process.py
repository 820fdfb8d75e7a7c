"""Settings for the command line. They hold for the whole process, so the library leaves them alone."""

import gc
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

# Blocks this large go back to the system when freed. Smaller ones stay with the thread that had them.
_BLOCK_BYTES = 2**26
# How often one of torch's threads looks for work before it sleeps. Its default wastes cores that are shared.
_SPINS = 10_000


def tune_process() -> None:
    """Call it before torch is imported."""
    os.environ.setdefault("GOMP_SPINCOUNT", str(_SPINS))
    Image.core.set_block_size(_BLOCK_BYTES)
    # Pillow warns of odd metadata, and of sizes that ftgan allows.
    warnings.filterwarnings("ignore", module=r"PIL\.(Image$|\w+ImagePlugin)")


@contextmanager
def importing_torch() -> Iterator[None]:
    """That makes many objects that live to the end. Searching them for garbage slows start-up and exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
