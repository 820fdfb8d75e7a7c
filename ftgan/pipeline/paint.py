"""The third stage: FT-GAN's generator turns each warp into a picture."""

import os
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ftgan.errors import FtganError
from ftgan.models.generator import Generator
from ftgan.models.weights import load_model
from ftgan.pipeline.warp import Warped, share_at
from ftgan.runtime.devices import choose_device, half_precision

# A guided generator's picture fades in over the warp.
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
        views, guided = warped.views, self.generator.architecture.guided
        # A generator that isn't guided reads the crop alone, and paints the whole picture.
        pictures = warped.pictures() if guided else views.crop.clone()
        shares = share_at(views.yaw, PAINT_DEGREES) if guided else warped.turned.float().view(-1, 1, 1, 1)
        if len(some := shares.flatten().nonzero()[:, 0]):
            with half_precision(self.device):
                made = self.generator(*(view[some] for view in views))
            pictures[some] = torch.lerp(pictures[some], made, shares[some])
        return Painted(pictures.clamp(0, 1), warped.turned)
