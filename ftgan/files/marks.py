"""The PNG metadata by which a picture says that ftgan made it, and whether it is synthesized."""

from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ftgan.files.writing import replacing

_SOFTWARE = "ftgan"
_SYNTHESIZED = "Synthesized by ftgan from a side view. It is a guess, not a photograph, and no evidence of identity."
_ALIGNED = "Cropped and levelled from a photograph by ftgan."


def save_marked(picture: Image.Image, path: Path, synthesized: bool) -> None:
    text = PngInfo()
    text.add_text("Software", _SOFTWARE)
    text.add_text("Description", _SYNTHESIZED if synthesized else _ALIGNED)
    with replacing(path) as partial:
        picture.save(partial, "PNG", pnginfo=text, compress_level=1)


def is_marked(path: Path) -> bool:
    if path.suffix != ".png" or not path.is_file():
        return False
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            return picture.info.get("Software") == _SOFTWARE
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
