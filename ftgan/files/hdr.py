"""High dynamic range to sRGB, by the formulas of ITU-R BT.2100. No decoder here converts it by itself."""

from functools import cache

import numpy as np
from PIL import Image

# The transfer curves and the wide primaries, as ITU-T H.273 numbers them in video and in HEIF.
PQ, HLG = 16, 18
_BT2020_PRIMARIES = 9
# BT.2408's level for a white sheet of paper, and the peak of the display that HLG is shown on, in cd/m².
_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000
_PQ_PEAK_NITS = 10_000
_PQ_M1, _PQ_M2, _PQ_C1, _PQ_C2, _PQ_C3 = 2610 / 16384, 2523 / 32, 107 / 128, 2413 / 128, 2392 / 128
_HLG_A, _HLG_B, _HLG_C, _HLG_GAMMA = 0.17883277, 0.28466892, 0.55991073, 1.2
_BT2020_LUMINANCE = np.array([0.2627, 0.678, 0.0593], np.float32)
_BT2020_TO_SRGB = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], "f")
# Light up to this share of white stays as it is, skin included. Brighter light is pressed into the rest.
_KNEE = 0.75
_LIGHT_STEPS = 2**14 - 1
_STRIP_ROWS = 32


def to_standard_range(signal: np.ndarray, transfer: int, primaries: int) -> Image.Image:
    """From RGB (h, w, 3) of 8 or 16 bits, on the `PQ` or the `HLG` curve."""
    light_of = _light_table(transfer, np.iinfo(signal.dtype).max)
    levels = np.empty(signal.shape, np.uint8)
    # A strip at a time stays in the CPU's cache, and takes little memory.
    for top in range(0, len(signal), _STRIP_ROWS):
        light = light_of.take(signal[top : top + _STRIP_ROWS])
        if transfer == HLG:
            light *= ((light @ _BT2020_LUMINANCE) ** (_HLG_GAMMA - 1) * (_HLG_PEAK_NITS / _WHITE_NITS))[..., None]
        if primaries == _BT2020_PRIMARIES:
            light = light @ _BT2020_TO_SRGB.T
        steps = (light * (_LIGHT_STEPS / 2)).clip(0, _LIGHT_STEPS).astype(np.uint16)
        levels[top : top + _STRIP_ROWS] = _srgb_table().take(steps)
    return Image.fromarray(levels)


@cache
def _light_table(transfer: int, largest_code: int) -> np.ndarray:
    """For each code: PQ's light as a share of white, or HLG's as a share of the scene's brightest."""
    signal = np.linspace(0, 1, largest_code + 1)
    if transfer == HLG:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12)
    else:
        power = signal ** (1 / _PQ_M2)
        light = ((power - _PQ_C1).clip(min=0) / (_PQ_C2 - _PQ_C3 * power)) ** (1 / _PQ_M1) * _PQ_PEAK_NITS / _WHITE_NITS
    return light.astype(np.float32)


@cache
def _srgb_table() -> np.ndarray:
    """The level for each step of light, from none to twice white."""
    light = (np.arange(_LIGHT_STEPS + 1) + 0.5) * 2 / _LIGHT_STEPS
    light = np.where(light < _KNEE, light, _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE)))
    encoded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * encoded).round().astype(np.uint8)
