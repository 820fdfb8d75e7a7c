"""Maps over a picture's pixels: their coordinates, reading a picture at them, and soft steps."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# A grey photo's channels differ by less than this on average, even as a colour JPEG.
_NO_COLOUR = 1 / 255


def to_device(values: Tensor, device: torch.device | None) -> Tensor:
    """A copy to a CUDA GPU needn't be waited for. On other devices, such as Apple's, not waiting corrupts it."""
    return values.to(device, non_blocking=device is not None and device.type == "cuda")


def constant(values: Any, device: torch.device | None = None) -> Tensor:
    """A few numbers as floats on a device, or else on torch's default one. `torch.tensor` would wait for a GPU."""
    numbers = torch.as_tensor(values, dtype=torch.float32, device="cpu")
    return to_device(numbers, device or torch.empty(0).device)


def pixel_grid(width_px: int, height_px: int, device: torch.device | None = None) -> Tensor:
    """Every pixel's own coordinates, (height, width, 2).

    In memory, all the x come before all the y, as in whatever is computed from it. That is several times as fast.
    """
    xs, ys = (torch.arange(n, dtype=torch.float32, device=device) for n in (width_px, height_px))
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy")).permute(1, 2, 0)


def sample(pictures: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """Read pictures (n, c, H, W) at points (n, h, w, 2), giving (n, c, h, w). The border extends outward."""
    size = constant([pictures.shape[3], pictures.shape[2]], points.device)
    return F.grid_sample(pictures, (2 * points + 1) / size - 1, mode, padding_mode="border", align_corners=False)


def ramp(values: Tensor, zero: float, one: float) -> Tensor:
    """0 at the value `zero`, going to 1 at `one`, and level beyond both."""
    return ((values - zero) / (one - zero)).clamp(0, 1)


def per_picture(values: Tensor) -> Tensor:
    """Values (n,) shaped to combine with pictures (n, c, h, w)."""
    return values.view(-1, 1, 1, 1)


def grey_like(originals: Tensor, pictures: Tensor) -> Tensor:
    """RGB pictures, in grey where their originals (n, 3, h, w) have no colour."""
    red, green, blue = originals.split(1, dim=1)
    colour = ((red - green).abs() + (blue - green).abs()).mean((2, 3), keepdim=True)
    return torch.where(colour < _NO_COLOUR, pictures.mean(1, keepdim=True), pictures)
