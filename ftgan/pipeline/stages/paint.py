"""The third stage: FT-GAN's generator turns each warp into a picture."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from alignment.geometry.frames import Frame
from ftgan.errors import FtganError
from ftgan.models.generators.generator import Generator, Views
from ftgan.models.generators.outlined import PaintedPerson
from ftgan.models.generators.trunk import TrunkRunners
from ftgan.models.graphs.recipe import Quantization, Recipe
from ftgan.models.graphs.runner import Runner, load_graphs
from ftgan.models.graphs.sample_photos import sample_photos
from ftgan.models.storage.weights import load_model
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.pipeline.stages.warp import Warped, warp
from ftgan.runtime.devices import choose_device, half_precision

# The layers that read or give pixels would show int8's steps.
_ENCODE = Recipe("encode", Quantization(("Conv",), ("down.0",), equalize_channels=True), any_size=True)
_DECODE = Recipe("decode", any_size=True)


@dataclass(frozen=True)
class Painted:
    pictures: Tensor
    """(n, 3, h, w), in 0..1."""
    synthesized: Tensor
    """(n,): False for a face that is only aligned."""
    frame: Frame
    alphas: Tensor | None = None
    """(n, 1, h, w): 1 on the person, in the synthesized pictures of a generator that gives an outline."""


class Painter:
    """`model` is a file from `ftgan train frontalizer`, or else the bundled generator."""

    def __init__(self, model: str | os.PathLike[str] | None = None, device: str | torch.device | None = None) -> None:
        loaded = load_model(Generator, Path(model) if model else None)
        self.device = choose_device(device)
        self.generator, self.digest, self.people = loaded.network.to(self.device), loaded.digest, loaded.people
        self.loss_recognizers = loaded.loss_recognizers
        self.frame, self.outlined = self.generator.frame, self.generator.architecture.outlined
        """It paints in its `frame`. If `outlined`, it can show the whole head too, and at any size."""
        self.runners = None
        if self.outlined:
            encode, decode = (Runner(self.generator.body, self.digest, recipe) for recipe in (_ENCODE, _DECODE))
            self.runners = TrunkRunners(encode, decode)
            load_graphs([encode, decode], self.device, self._run_calibration)

    @torch.no_grad()
    def __call__(self, warped: Warped) -> Painted:
        """The generator decides in its own frame. An outlined one's layers are then applied to the warps in theirs."""
        frame, own_frame, views = warped.frame, self._own_frame(warped.frame), self.inputs(warped)
        pictures, alphas = self.unturned(warped, views).clone(), torch.ones_like(views.hidden)
        if len(some := warped.turned.nonzero()[:, 0]):
            views = coarse = Views(*(view[some] for view in views))
            if frame != own_frame:
                coarse = self.inputs(warp([warped.faces[i] for i in some.tolist()], own_frame, warped.min_yaw))
            pictures[some], alphas[some] = self.turned(frame, views, coarse)
        return Painted(pictures.clamp(0, 1), warped.turned, frame, alphas if self.outlined else None)

    def inputs(self, warped: Warped) -> Views:
        return warped.outlined_views() if self.outlined else warped.plain_views()

    def unturned(self, warped: Warped, views: Views) -> Tensor:
        """The pictures of faces that are only aligned."""
        is_guided_without_outline = self.generator.architecture.guided and not self.outlined
        return warped.aligned() if is_guided_without_outline else views.crop

    def turned(self, frame: Frame, views: Views, coarse: Views) -> tuple[Tensor, Tensor]:
        """The pictures and alphas of faces that are turned. `coarse` are the same views in the generator's frame."""
        with half_precision(self.device):
            if not self.outlined:
                return self.generator(*views).float(), torch.ones_like(views.hidden)
            painted = self.generator.paint_person(coarse, self.runners)
        if coarse is not views:
            painted = PaintedPerson.of(painted.layers, frame, views.crop, views.warp)
        return painted.in_surroundings(frame, views.crop), painted.alpha()

    def _run_calibration(self) -> None:
        self(warp(list(filter(None, Locator(self.device).largest_of_each(sample_photos()))), self.frame))

    def _own_frame(self, frame: Frame) -> Frame:
        if not self.outlined and frame != self.frame:
            raise FtganError("The warps are in another frame than the generator's. Call warp(faces, painter.frame).")
        for own in (self.frame, self.generator.head_frame):
            if math.isclose(own.span, frame.span) and own.resized(frame.width_px).size == frame.size:
                return own
        raise FtganError("The warps are in another frame than the generator's. Use painter.frame.resized(side_px).")
