"""Making studio pictures ordinary. All take batches (n, 3, h, w) and draw from torch's global generator."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.canvas import PADDING
from alignment.geometry.frames import CANVAS, Frame
from alignment.geometry.layouts import JAW, MOUTH
from alignment.geometry.maps import constant, per_picture, ramp

# What a close crop leaves around the keypoints at most, in eye-to-mouth units: left and above, then right and below.
_MOST_MARGINS = ((1.3, 1.6), (1.3, 1.0))


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def chance(share: float, count: int) -> Tensor:
    """(count, 1, 1, 1), 1 with probability `share` and otherwise 0."""
    return (torch.rand(count, 1, 1, 1) < share).float()


def _uniform_each(count: int, low: float, high: float) -> Tensor:
    return uniform(low, high, count, 1, 1, 1)


def _field(count: int, channels: int, cells: int, size: torch.Size) -> Tensor:
    return F.interpolate(torch.randn(count, channels, cells, cells), size, mode="bilinear", align_corners=True)


def _rectangles(count: int, size: torch.Size, smallest: float, largest: float) -> Tensor:
    """(count, 1, h, w) masks of one turned rectangle each, with half-sides given as shares of half the picture."""
    y, x = torch.linspace(-1, 1, size[0])[:, None], torch.linspace(-1, 1, size[1])
    x, y = x - uniform(-1, 1, count, 1, 1, 1), y - uniform(-1, 1, count, 1, 1, 1)
    turn = uniform(0, torch.pi, count, 1, 1, 1)
    along, across = x * turn.cos() + y * turn.sin(), y * turn.cos() - x * turn.sin()
    sides = uniform(smallest, largest, 2, count, 1, 1, 1)
    return (along.abs() < sides[0]) & (across.abs() < sides[1])


def _colours(count: int) -> Tensor:
    return (torch.rand(count, 1, 1, 1) + 0.15 * torch.randn(count, 3, 1, 1)).clamp(0, 1)


def clutter(count: int, size: torch.Size, busy_share: float = 0.75) -> Tensor:
    """Made-up backgrounds, from plain to busy: shapes under noise of several scales."""
    pictures = _colours(count).expand(-1, -1, *size)
    busy = chance(busy_share, count).bool()
    for _ in range(6):
        pictures = torch.where(_rectangles(count, size, 0.02, 0.7) & busy, _colours(count), pictures)
    for cells, channels in ((4, 3), (12, 1), (40, 1)):
        pictures = pictures + _field(count, channels, cells, size) * 0.16 * torch.rand(count, 1, 1, 1) ** 2
    return pictures.clamp(0, 1)


def recolour(pictures: Tensor, strength: float) -> Tensor:
    """Exposure, contrast, saturation and a colour cast. Pictures stacked side by side get the same change."""
    count = len(pictures)

    def factor(spread: float, channels: int = 1) -> Tensor:
        return (uniform(-spread, spread, count, channels, 1, 1) * strength).exp()

    grey = pictures.mean(1, keepdim=True)
    pictures = torch.lerp(grey, pictures, factor(0.5) * (1 - chance(0.08, count))).clamp(1e-4, 1) ** factor(0.5)
    haze = uniform(0, 0.2, count, 1, 1, 1) * chance(0.3, count) * strength
    pictures = pictures * factor(0.15, 3) * (uniform(-0.6, 0.25, count, 1, 1, 1) * strength).exp()
    return (pictures * (1 - haze) + haze / 2).clamp(0, 1)


def relight(pictures: Tensor, strength: float) -> Tensor:
    """Uneven light: broad gradients and softer patches of shade."""
    if not strength:
        return pictures
    count, size = len(pictures), pictures.shape[2:]
    light = _field(count, 1, 2, size) + 0.6 * _field(count, 1, 5, size)
    return (pictures * (light * uniform(0, 0.5 * strength, count, 1, 1, 1)).exp()).clamp(0, 1)


def complexion(count: int, size: torch.Size) -> Tensor:
    """Symmetric patches of darker, lighter or tinted skin, as shares to add: a stand-in for stubble and make-up."""
    field = _field(count, 1, 14, size) + 0.3 * _field(count, 3, 10, size)
    return (field + field.flip(3)) * uniform(0, 0.09, count, 1, 1, 1)


def markings(frame: Frame, eyes: Tensor) -> Tensor:
    """Symmetric factors (n, 1, h, w) for fronts with their left eye at `eyes` (n, 2): spectacle frames and fine lines.

    Lengths are in eye-to-mouth units. Drawn on a warp and on its target alike, they teach a generator to keep the
    details that it is given.
    """
    count, size = len(eyes), frame.size
    each = partial(_uniform_each, count)
    places = frame.unit_grid()
    x = places[..., 0] - per_picture(eyes[:, 0]) + each(-0.023, 0.068)
    y = places[..., 1] - per_picture(eyes[:, 1]) - each(0, 0.091)
    half_width, half_height, squareness = each(0.295, 0.409), each(0.182, 0.318), each(2, 4)
    outside_lens = ((x / half_width).abs() ** squareness + (y / half_height).abs() ** squareness) ** (
        1 / squareness
    ) - 1
    from_bar = torch.where((outside_lens > 0) & (x > -0.68), y + half_height / 3, 99)
    from_frame = torch.minimum(outside_lens.abs() * half_height, from_bar.abs())
    frames = ((each(0.016, 0.05) - from_frame) * frame.unit_px).clamp(0, 1) * (places[..., 0] < 0) * chance(0.15, count)
    contours = (1 - _field(count, 1, 9, size).abs() * each(6, 16)).clamp(min=0)
    lines = contours * (_field(count, 1, 6, size) - 0.5).clamp(0, 1)
    left_half = frames * each(-0.95, 0.3) + lines * each(-0.5, 0.1) * chance(0.4, count)
    return (1 + left_half + left_half.flip(3)).clamp(min=0.03)


def blotches(count: int, size: torch.Size) -> Tensor:
    """Factors (n, 1, h, w) around 1: soft shading, and darker patches with a grain, like stubble, brows or moles."""
    each = partial(_uniform_each, count)
    shading = _field(count, 1, 24, size) * each(0, 0.12) + _field(count, 1, 56, size) * each(0, 0.08)
    patches = ((_field(count, 1, 16, size) + 0.4 * _field(count, 1, 48, size) - each(0.3, 1.3)) * each(1, 4)).clamp(
        0, 1
    )
    grain = (1 + _field(count, 1, 140, size) * each(0.1, 0.6)).clamp(min=0)
    return (shading - patches * grain * each(0, 1.3) * chance(0.5, count)).exp()


def occlude(pictures: Tensor, share: float) -> Tensor:
    count, size = len(pictures), pictures.shape[2:]
    for _ in range(2):
        patch = (_colours(count) + 0.08 * _field(count, 1, 16, size)).clamp(0, 1)
        pictures = torch.where(_rectangles(count, size, 0.05, 0.4) & chance(share, count).bool(), patch, pictures)
    return pictures


def occlude_few(pictures: Tensor, share: float) -> Tensor:
    """As `occlude`, for `share` of the pictures, at no cost for the others."""
    if not share:
        return pictures
    draws = torch.rand(len(pictures), device="cpu").tolist()
    return torch.cat(
        [occlude(one, 0.8) if draw < share else one for one, draw in zip(pictures.split(1), draws, strict=True)]
    )


def covers(keypoints: Tensor, share: float) -> Tensor:
    """(n, 1, h, w) over the CANVAS: for `share` of the faces (n, 68, 2), 1 on a blob at the jaw or the mouth."""
    count, coarse = len(keypoints), CANVAS.resized(CANVAS.width_px // 4)
    low_points = CANVAS.to_units(torch.cat([keypoints[:, JAW], keypoints[:, MOUTH][:, ::2]], 1))
    centres = low_points[torch.arange(count), torch.randint(low_points.shape[1], (count,))]
    offsets = coarse.unit_grid() - (centres + uniform(-0.2, 0.2, count, 2))[:, None, None]
    radius = (offsets / uniform(0.25, 0.85, count, 1, 1, 2)).norm(dim=-1)[:, None]
    blobs = ramp(radius + 0.15 * _field(count, 1, 12, coarse.size), zero=1.1, one=0.9) * chance(share, count)
    return F.interpolate(blobs, CANVAS.size, mode="bilinear")


def tight_extents(keypoints: Tensor, share: float) -> Tensor:
    """(n, 2, 2): the corners of a photo that is cropped close, for `share` of the faces (n, 68, 2)."""
    count = len(keypoints)
    left_top, right_bottom = (
        uniform(0, 1, 2, count, 2) ** 2 * constant(_MOST_MARGINS)[:, None] + 0.05
    ) * CANVAS.unit_px
    forehead = constant([0, 0.25 * CANVAS.unit_px])
    tight = torch.stack([keypoints.amin(1) - left_top - forehead, keypoints.amax(1) + right_bottom], 1)
    return torch.where(torch.rand(count, 1, 1) < share, tight, CANVAS.corners())


def degrade(pictures: Tensor, share: float, most_reduction: float) -> Tensor:
    """Low resolution and sensor noise, each for `share` of the pictures."""
    count, size = len(pictures), pictures.shape[2:]
    pictures = pictures.clone()
    # Drawn on the CPU, so that a GPU needn't be waited for.
    for i, (draw, amount) in enumerate(torch.rand(count, 2, device="cpu").tolist()):
        if draw >= share:
            continue
        scale = 1 / (1.1 + (most_reduction - 1.1) * amount)
        small = F.interpolate(pictures[i : i + 1], scale_factor=scale, mode="bilinear", antialias=True)
        pictures[i] = F.interpolate(small, size, mode="bilinear")[0]
    noise = torch.randn(count, 1, *size) * uniform(0, 0.04, count, 1, 1, 1) * chance(share, count)
    return (pictures + noise).clamp(0, 1)


def roughen(crops: Tensor, most_reduction: float, on_photo: Tensor | None = None) -> Tensor:
    """All of the above, at full strength, on crops (n, 4, h, w) whose last channel marks the backdrop.

    Where `on_photo` (n, 1, h, w) is 0, they become padding.
    """
    count = len(crops)
    pictures = torch.lerp(crops[:, :3], clutter(count, crops.shape[2:]), crops[:, 3:] * chance(0.7, count))
    pictures = degrade(recolour(relight(occlude(pictures, 0.35), 1), 1), 0.4, most_reduction)
    return pictures if on_photo is None else PADDING + (pictures - PADDING) * on_photo
