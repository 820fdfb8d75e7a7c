"""Training the box aligner: misalign true boxes at random, and learn by how much."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from alignment.detection.aligner import AlignerArchitecture, BoxAligner, Misalignment, Stage
from alignment.geometry.boxes import corner_error, move, shrink_boxes, true_box
from alignment.geometry.canvas import within
from ftgan.data.layouts import spread
from ftgan.runtime.settings import Share
from ftgan.training.engine.task import Data, Objective, Scored, Settings, Task
from ftgan.training.faces.augment import roughen, tight_extents, uniform
from ftgan.training.single_views import LoadedViews, SingleViews


@dataclass(frozen=True)
class AlignerSettings(Settings):
    network: AlignerArchitecture = field(default_factory=AlignerArchitecture)
    crops_per_photo: PositiveInt = 4
    tight_share: Share = 0.0
    """The share of the photos that are cropped close."""
    squared_error: bool = False
    """The paper's loss. The absolute error is less swayed by wrong labels."""


# At profile a detector's box is much further from the true one than the paper's range allows.
_WIDE = AlignerArchitecture(
    channels=16,
    span=1.4,
    coarse=Misalignment(0.36, 0.3, 50),
    fine=Misalignment(0.08, 0.1, 12),
    iterations=6,
    correction=0.7,
)
PRESETS = {
    "default": AlignerSettings(steps=4000, learning_rate=3e-3, validate_every=1000, network=_WIDE, tight_share=0.4),
    "paper": AlignerSettings(steps=4000, learning_rate=3e-3, validate_every=1000, squared_error=True),
    "tiny": AlignerSettings(steps=6, batch_size=2, val_share=0.0, validation_photos=4),
}


class Misaligned(NamedTuple):
    retinas: Tensor
    offsets: Tensor
    """(n, 4), as shares of the stage's limits."""


class StageBatches(NamedTuple):
    coarse: Misaligned
    fine: Misaligned


class _Misalignments(Objective):
    def __init__(self, aligner: BoxAligner, squared_error: bool) -> None:
        super().__init__()
        self.aligner = aligner
        self.loss = F.mse_loss if squared_error else F.l1_loss

    def forward(self, batch: StageBatches, step: int) -> Scored:
        stages = zip(self.aligner.named_children(), batch, strict=True)
        return Scored({name: self.loss(stage(own.retinas), own.offsets) for (name, stage), own in stages})


class AlignerTask(Task[LoadedViews, StageBatches]):
    network: BoxAligner
    sample_labels = "start", "aligned"

    def __init__(self, settings: AlignerSettings, data: Data, start: BoxAligner | None) -> None:
        self.settings, self.data = settings, data
        self.validates = bool(data.all_val)
        self.network = start or BoxAligner(settings.network)
        self.objectives = [_Misalignments(self.network, settings.squared_error)]
        self.compilable = list(self.network.children())
        self.load, self.steps = SingleViews(settings, data), settings.length(len(data.all_train), data.processes)

    def augment(self, loaded: LoadedViews) -> StageBatches:
        repeats = self.settings.crops_per_photo
        small = F.avg_pool2d(loaded.crops.canvases / 255, BoxAligner.CANVAS_SHRINK).repeat(repeats, 1, 1, 1)
        placement, frame = loaded.crops.placement.repeat(repeats, 1, 1), self.network.frame

        def misaligned(stage: Stage) -> Misaligned:
            offsets = uniform(-1, 1, len(placement), 4)
            boxes = move(true_box(placement), offsets * stage.limits)
            retinas = frame.crop(small, shrink_boxes(boxes, BoxAligner.CANVAS_SHRINK))
            on_photo = within(tight_extents(placement, self.settings.tight_share), frame.grid(boxes))
            return Misaligned(roughen(retinas, 1.6, on_photo), offsets)

        return StageBatches(misaligned(self.network.coarse), misaligned(self.network.fine))

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """Mean corner error, starting from the coarse network's range of misalignment."""
        data = self.data
        crops = data.store.load(
            data.store.rows(spread(data.all_val or data.all_train, self.settings.validation_photos))
        )
        pictures, true = crops.canvases[:, :3].to(data.device) / 255, true_box(crops.placement).to(data.device)
        start = move(true, uniform(-1, 1, len(true), 4).to(data.device) * self.network.coarse.limits)
        found = network(F.avg_pool2d(pictures, BoxAligner.CANVAS_SHRINK), start)
        samples = torch.stack([self.network.frame.crop(pictures, boxes) for boxes in (start, found)], 1)
        return float(corner_error(found, true).mean()), samples[:: -(-len(true) // 36)].flatten(0, 1)
