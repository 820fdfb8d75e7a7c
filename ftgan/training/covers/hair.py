"""Made-up locks of hair across a face. Fair ones look much like fingers, and are not in the way."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator as Random
from torch import Tensor

from alignment.covers import COVER_FRAME
from alignment.geometry.maps import ramp, sample

# Blond, ash, auburn, brown and black.
_COLOURS = np.array([(0.85, 0.7, 0.48), (0.8, 0.74, 0.62), (0.6, 0.33, 0.2), (0.42, 0.3, 0.2), (0.1, 0.08, 0.08)])
_COLOUR_SHARES = (0.35, 0.2, 0.15, 0.2, 0.1)


def with_a_lock(random: Random, picture: Tensor, keypoints: Tensor) -> Tensor:
    """A picture (1, 3, h, w) with hair that falls from the crown past an ear, or over the cheek beside it."""
    x, y = COVER_FRAME.unit_grid(picture.device).unbind(-1)
    ear = COVER_FRAME.to_units(keypoints[random.choice([1, 15])])
    slant, curve, wave = random.normal(0, 0.2), random.normal(0, 0.12), random.normal(0, 0.05)
    across = x - ear[0] * random.uniform(0.6, 1.3) - slant * y - curve * y**2 - wave * (y * random.uniform(3, 7)).sin()
    # Noise that is read along the lock only slowly makes strands.
    places = torch.stack([(across + 4) * 32, (y + 2) * random.uniform(0.3, 1.5)], -1)[None]
    fine, coarse = (
        sample(F.interpolate(torch.randn(1, 1, 8, count), (8, 256), mode="bilinear"), places) for count in (220, 45)
    )
    half_width, end = random.uniform(0.15, 0.7), random.uniform(0.3, 2.5)
    inside = torch.minimum(half_width - across.abs(), (end - y) / 3) + 0.08 * (coarse + fine / 2)
    colour = torch.from_numpy(random.choice(_COLOURS, p=_COLOUR_SHARES) * random.uniform(0.7, 1.15)).float()
    hair = colour.view(3, 1, 1) * (random.uniform(0.03, 0.2) * fine + random.uniform(0.05, 0.25) * coarse).exp()
    return torch.lerp(picture, hair, ramp(inside, zero=-0.05, one=0.08))
