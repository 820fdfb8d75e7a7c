"""Any depth, mode and colour profile to 8-bit sRGB."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms

from ftgan.files.hdr import HLG, PQ, to_standard_range

# Scientific cameras put 10 or 12 bits in a 16-bit file.
_INTEGER_WHITES = (1, 255, 1023, 4095, 65535)
# Floats overshoot their white. For each white: the brightest that a picture on that scale gets.
_FLOAT_CEILINGS = {1: 16, 255: 400, 1023: 1600, 4095: 6400, 65535: 100_000}
# A few hot pixels don't decide the scale.
_BRIGHTEST_PERCENTILE = 99.9
_MOST_SAMPLES = 1_000_000
_TEST_COLOURS = np.array([list(product(range(0, 256, 51), repeat=3))], np.uint8)
_SAME_COLOUR_LEVELS = 2


def to_srgb(image: Image.Image) -> Image.Image:
    """The image itself if it is 8-bit sRGB already, and else a converted copy."""
    profile, coding = image.info.get("icc_profile"), image.info.get("nclx_profile", {})
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("L", "LA") else "RGB"
    if coding.get("transfer_characteristics") in (PQ, HLG):
        signal = np.asarray(_in_mode(image, "RGB"))
        image = to_standard_range(signal, coding["transfer_characteristics"], coding["color_primaries"])
    elif isinstance(profile, bytes) and (transform := _transform(profile, mode)):
        image = transform.apply(_in_mode(image, mode))
    image = _in_mode(image, "RGB")
    if alpha is None:
        return image
    # What lies under transparent pixels is arbitrary, and was not meant to be seen.
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    samples = values.ravel()[:: 1 + values.size // _MOST_SAMPLES]
    lit = samples[samples > 0]
    brightest = float(np.percentile(lit, _BRIGHTEST_PERCENTILE)) if len(lit) else 0.0
    ceilings = _FLOAT_CEILINGS if image.mode == "F" else {white: white for white in _INTEGER_WHITES}
    white = next((white for white, ceiling in ceilings.items() if brightest <= ceiling), brightest)
    values.clip(0, white, out=values)
    values *= 255 / white
    return Image.fromarray(values.round(out=values).astype(np.uint8))


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB in effect, and for one that viewers ignore too: damaged, or of another mode."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        converted = np.array(transform.apply(Image.fromarray(_TEST_COLOURS)), int)
        if np.abs(converted - _TEST_COLOURS).max() <= _SAME_COLOUR_LEVELS:
            return None
    return transform
