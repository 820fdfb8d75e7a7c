"""The photos that a network is run on before it is turned to int8: composites, taken well and badly."""

from PIL import Image

from ftgan.files.images import load_image
from ftgan.models.storage.weights import BUNDLED

SHEET = BUNDLED / "samples.jpg"


def sample_photos() -> list[Image.Image]:
    """They are squares, side by side on the sheet."""
    sheet = load_image(SHEET)
    side = sheet.height
    return [sheet.crop((left, 0, left + side, side)) for left in range(0, sheet.width, side)]
