"""Pillow's settings for the command line. They hold for the whole process, so the library leaves them alone."""

import warnings

from PIL import Image

# Blocks this large go back to the system when freed. Smaller ones stay with the thread that had them.
_BLOCK_BYTES = 2**26


def tune_pillow() -> None:
    Image.core.set_block_size(_BLOCK_BYTES)
    # Pillow warns of odd metadata, and of sizes that ftgan allows.
    warnings.filterwarnings("ignore", module=r"PIL\.(Image$|\w+ImagePlugin)")
