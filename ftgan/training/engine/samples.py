"""The grids of sample pictures that a run leaves in RUN/samples."""

from collections.abc import Sequence
from itertools import cycle

from PIL import Image, ImageDraw, ImageOps
from torch import Tensor
from torchvision.utils import make_grid

from alignment.geometry.canvas import to_picture

_COLUMNS, _GAP_PX, _HEADER_PX = 12, 2, 16


def sample_grid(samples: Tensor, labels: Sequence[str]) -> Image.Image:
    """Pictures (n, 3, h, w), under labels that repeat along the row."""
    grid = ImageOps.expand(to_picture(make_grid(samples, _COLUMNS, _GAP_PX)), (0, _HEADER_PX, 0, 0))
    for column, label in zip(range(min(_COLUMNS, len(samples))), cycle(labels)):
        ImageDraw.Draw(grid).text((_GAP_PX + column * (samples.shape[3] + _GAP_PX), 2), label, "white", font_size=11)
    return grid
