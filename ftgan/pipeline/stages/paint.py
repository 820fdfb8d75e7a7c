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
from ftgan.models.graphs.runner import Part, run_as_graphs
from ftgan.models.graphs.sample_photos import sample_photos
from ftgan.models.storage.weights import load_model
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.pipeline.stages.warp import Warped, warp
from ftgan.runtime.devices import choose_device, fast_precision, half_precision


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
        if self.device.type == "cpu" and self.outlined:
            # The layers that read or give pixels would show int8's steps.
            part = Part(
                self.generator.body,
                "encode",
                self.digest,
                ("Conv",),
                ("down.0",),
                equalize_channels=True,
                any_size=True,
            )
            run_as_graphs([part], self._run_calibration)

    @torch.no_grad()
    def __call__(self, warped: Warped) -> Painted:
        if self.outlined:
            return self._paint_with_outline(warped)
        if warped.frame != self.frame:
            raise FtganError("The warps are in another frame than the generator's. Call warp(faces, painter.frame).")
        views = warped.plain_views()
        pictures = warped.pictures() if self.generator.architecture.guided else views.crop.clone()
        if len(some := warped.turned.nonzero()[:, 0]):
            with half_precision(self.device):
                pictures[some] = self.generator(*(view[some] for view in views))
        return Painted(pictures.clamp(0, 1), warped.turned, self.frame)

    def inputs(self, warped: Warped) -> Views:
        return warped.outlined_views() if self.outlined else warped.plain_views()

    def _run_calibration(self) -> None:
        self(warp(list(filter(None, Locator(self.device).largest_of_each(sample_photos()))), self.frame))

    def _paint_with_outline(self, warped: Warped) -> Painted:
        """The generator decides in its own frame, and its layers are applied to the warps in theirs."""
        frame, own = warped.frame, self._own_frame(warped.frame)
        views = warped.outlined_views()
        pictures, alphas = views.crop.clone(), torch.ones_like(views.hidden)
        if len(some := warped.turned.nonzero()[:, 0]):
            views = Views(*(view[some] for view in views))
            read = (
                views
                if frame == own
                else warp([warped.faces[i] for i in some.tolist()], own, warped.min_yaw).outlined_views()
            )
            with half_precision(self.device), fast_precision(self.device):
                painted = self.generator.paint_person(read)
            if frame != own:
                painted = PaintedPerson.of(painted.layers, frame, views.crop, views.warp)
            pictures[some], alphas[some] = painted.in_surroundings(frame, views.crop), painted.alpha()
        return Painted(pictures.clamp(0, 1), warped.turned, frame, alphas)

    def _own_frame(self, frame: Frame) -> Frame:
        for own in (self.frame, self.generator.head_frame):
            if math.isclose(own.span, frame.span) and own.resized(frame.width_px).size == frame.size:
                return own
        raise FtganError("The warps are in another frame than the generator's. Use painter.frame.resized(side_px).")
