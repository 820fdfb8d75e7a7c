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
    return F.grid_sample(
        pictures, points * (2 / size) + (1 / size - 1), mode, padding_mode="border", align_corners=False
    )


def sample_gradients(pictures: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """How fast what `sample` reads bilinearly changes as the points move across, and as they move down."""
    x, y = points.unbind(-1)
    across = F.pad(pictures[..., 1:] - pictures[..., :-1], (0, 1))
    down = F.pad(pictures[..., 1:, :] - pictures[..., :-1, :], (0, 0, 0, 1))
    return sample(across, torch.stack([x.floor(), y], -1)), sample(down, torch.stack([x, y.floor()], -1))


def spread(values: Tensor, points: Tensor, size: torch.Size) -> Tensor:
    """The transpose of bilinear `sample`: values (n, c, h, w) are shared among the four pixels around their points.

    It gives maps (n, c, H, W) of this `size`.
    """
    (height, width), (x, y), flat = size, points.flatten(1, 2)[:, None].unbind(-1), values.flatten(2)
    x, y = x.clamp(0, width - 1), y.clamp(0, height - 1)
    left, top = x.floor().clamp(max=width - 2), y.floor().clamp(max=height - 2)
    maps, first_pixels = values.new_zeros(*values.shape[:2], height * width), (top * width + left).long()
    for down, row_shares in enumerate((1 - (y - top), y - top)):
        for across, column_shares in enumerate((1 - (x - left), x - left)):
            pixels = (first_pixels + (down * width + across)).expand_as(flat)
            maps = maps.scatter_add(2, pixels, flat * (row_shares * column_shares))
    return maps.unflatten(2, (height, width))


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
