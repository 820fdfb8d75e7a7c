"""The third stage: FT-GAN's generator turns each warp into a picture."""

import os
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from alignment.geometry.maps import per_picture
from ftgan.errors import FtganError
from ftgan.models.generator import Generator, Views
from ftgan.models.weights import load_model
from ftgan.pipeline.warp import Warped, share_at
from ftgan.runtime.devices import choose_device, half_precision

# Without an outline, a guided generator's picture fades in over the warp.
PAINT_DEGREES = (30, 40)


@dataclass(frozen=True)
class Painted:
    pictures: Tensor
    """(n, 3, h, w), in 0..1."""
    synthesized: Tensor
    """(n,): False for a face that is only aligned."""


class Painter:
    """`model` is a file from `ftgan train frontalizer`, or else the bundled generator."""

    def __init__(self, model: str | os.PathLike[str] | None = None, device: str | torch.device | None = None) -> None:
        loaded = load_model(Generator, Path(model) if model else None)
        self.device = choose_device(device)
        self.generator, self.digest, self.people = loaded.network.to(self.device), loaded.digest, loaded.people
        self.frame = self.generator.frame
        """What its warps must be in."""

    @torch.no_grad()
    def __call__(self, warped: Warped) -> Painted:
        if warped.frame != self.frame:
            raise FtganError("The warps are in another frame than the generator's. Call warp(faces, painter.frame).")
        architecture = self.generator.architecture
        # An outlined generator paints from where aligning ends, as does one that reads the crop alone.
        fades_in = architecture.guided and not architecture.outlined
        shares = share_at(warped.yaws, PAINT_DEGREES) if fades_in else per_picture(warped.turned.float())
        views = self.inputs(warped)
        pictures = warped.pictures() if fades_in else views.crop.clone()
        if len(some := shares.flatten().nonzero()[:, 0]):
            with half_precision(self.device):
                made = self.generator(*(view[some] for view in views))
            pictures[some] = torch.lerp(pictures[some], made, shares[some])
        return Painted(pictures.clamp(0, 1), warped.turned)

    def inputs(self, warped: Warped) -> Views:
        return warped.full_views() if self.generator.architecture.outlined else warped.eased_views()
