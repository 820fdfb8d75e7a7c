"""Training a keypoint network on labelled photos."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from alignment.detection.aligner import Misalignment
from alignment.geometry import layouts
from alignment.geometry.boxes import move, true_box
from alignment.geometry.canvas import within
from alignment.geometry.maps import pixel_grid, sample
from alignment.keypoints.hourglass import HEATMAP_STRIDE, Hourglass, heatmap_centres, soft_argmax
from alignment.keypoints.network import KeypointArchitecture, KeypointNetwork
from alignment.keypoints.regressors import DESIGNS
from ftgan.data.layouts import spread
from ftgan.errors import FtganError
from ftgan.models.storage.imagenet import load_imagenet
from ftgan.models.storage.weights import build_keypoint_network
from ftgan.runtime.settings import Share, UnderOne
from ftgan.training.engine.task import Data, Objective, Scored, Settings, Task
from ftgan.training.faces.augment import recolour, roughen, tight_extents, uniform
from ftgan.training.single_views import LoadedViews, SingleViews


@dataclass(frozen=True)
class KeypointSettings(Settings):
    network: KeypointArchitecture = field(default_factory=KeypointArchitecture)
    imagenet: bool = True
    """Start the hourglass's encoder from ImageNet's weights, and leave its stem and first layer as they are."""
    jitter: Misalignment = field(default_factory=lambda: Misalignment(0.07, 0.13, 16))
    stretch: UnderOne = 0.12
    """Faces are made up to this much wider or narrower."""
    augment: Literal["none", "colour", "all"] = "all"
    """Besides jitter and stretch: none, colour, or all (also mirrors, backgrounds, occlusion, light and blur)."""
    tight_share: Share = 0.0
    """With `all`, the share of the photos that are cropped close."""
    nose_only: bool = False
    """Learn only the labels' nose tip."""

    def __post_init__(self) -> None:
        if self.network.design in DESIGNS and self.network.size_px < 96:
            raise FtganError(f"Setting 'size_px' must be at least 96 for the {self.network.design} design.")

    def for_labels(self, count: int) -> "KeypointSettings":
        """The same, with as many outputs as the labels have points."""
        if self.nose_only and layouts.Layout.with_count(count).nose is None:
            raise FtganError(f"Which of these {count} points is the nose tip? Give a table with that point alone.")
        return replace(self, network=replace(self.network, points=1 if self.nose_only else count))


_FIVE_LAYER = KeypointSettings(
    epochs=25,
    weight_decay=0.0,
    validate_every=500,
    network=KeypointArchitecture(180, design="five-layer"),
    imagenet=False,
    jitter=Misalignment(0.1, 0.0, 15),
    stretch=0.0,
    augment="colour",
)
PRESETS = {
    "default": KeypointSettings(steps=2400, learning_rate=2e-3, weight_decay=0.05, validate_every=400, tight_share=0.4),
    "nose": replace(
        _FIVE_LAYER,
        network=KeypointArchitecture(180, design="nose"),
        jitter=Misalignment(0.0, 0.0, 0.0),
        augment="none",
        nose_only=True,
    ),
    "five-layer": _FIVE_LAYER,
    "resnet18": replace(_FIVE_LAYER, epochs=10, network=KeypointArchitecture(design="resnet18")),
    "tiny": KeypointSettings(
        steps=6,
        batch_size=2,
        val_share=0.0,
        validation_photos=4,
        imagenet=False,
        network=KeypointArchitecture(64, channels=8),
    ),
}


class LabelledCrops(NamedTuple):
    crops: Tensor
    """In the network's frame."""
    labels: Tensor
    """(n, k, 2), in their pixels."""


class _Heatmaps(Objective):
    def __init__(self, hourglass: Hourglass) -> None:
        super().__init__()
        self.hourglass = hourglass

    def forward(self, batch: LabelledCrops, step: int) -> Scored:
        logits, true = self.hourglass(batch.crops).float().contiguous(), batch.labels
        distances = torch.cdist(true, heatmap_centres(logits)[None]) / HEATMAP_STRIDE
        target = (-(distances**2) / (2 * 0.7**2)).clamp(min=-50).softmax(-1)
        return Scored(
            {
                "heatmap": -(target * logits.flatten(2).log_softmax(-1)).sum(-1).mean(),
                "distance": 2 * (soft_argmax(logits) - true).norm(dim=-1).mean() / HEATMAP_STRIDE,
            }
        )


class _Coordinates(Objective):
    def __init__(self, network: KeypointNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: LabelledCrops, step: int) -> Scored:
        errors = (self.network(batch.crops) - batch.labels) / (self.network.frame.height_px / 4)
        return Scored({"squared": errors.square().mean()})


class KeypointTask(Task[LoadedViews, LabelledCrops]):
    network: KeypointNetwork
    sample_labels = ("found points",)

    def __init__(self, settings: KeypointSettings, data: Data, start: KeypointNetwork | None) -> None:
        self.settings, self.data = settings, data
        self.validates = bool(data.all_val)
        self.network = network = start or build_keypoint_network(settings.network)
        if settings.imagenet and isinstance(network, Hourglass):
            if start is None:
                load_imagenet(network.encoder)
            network.encoder.freeze_first_layers()
        self.objectives = [_Heatmaps(network) if isinstance(network, Hourglass) else _Coordinates(network)]
        self.compilable = [network]
        self._layout = layouts.Layout.with_count(len(data.store.points(data.store.rows(data.all_train[:1])[0]).labels))
        # Which point takes which one's place in a mirror is only known for iBUG's 68.
        self.load = SingleViews(settings, data, mirror=self._layout == layouts.IBUG and settings.augment == "all")
        self.steps = settings.length(len(data.all_train), data.processes)

    def augment(self, loaded: LoadedViews) -> LabelledCrops:
        settings, frame, size = self.settings, self.network.frame, len(loaded.crops.placement)
        boxes = move(true_box(loaded.crops.placement), uniform(-1, 1, size, 4) * settings.jitter.limits())
        stretch = torch.stack([1 + uniform(-1, 1, size, 1) * settings.stretch, torch.ones(size, 1)], -1)
        centre = frame.centre_box()[0, :2]
        grid = (pixel_grid(frame.width_px, frame.height_px).view(1, -1, 2) - centre) / stretch + centre
        places = frame.to_source(grid, boxes).view(size, frame.height_px, -1, 2)
        pictures = sample(loaded.crops.canvases / 255, places)
        on_photo = within(tight_extents(loaded.crops.placement, settings.tight_share), places)
        points = (frame.from_source(self._wanted(loaded.crops.labels), boxes) - centre) * stretch + centre
        crops = roughen(pictures, 3.5, on_photo) if settings.augment == "all" else pictures[:, :3]
        return LabelledCrops(recolour(crops, 1) if settings.augment == "colour" else crops, points)

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """Mean error as a share of face size, from the true boxes."""
        assert isinstance(network, KeypointNetwork)
        frame, data = network.frame, self.data
        errors, samples = [], []
        for row in data.store.rows(spread(data.all_val or data.all_train, self.settings.validation_photos)):
            crops = data.store.load([row])
            box = true_box(crops.placement)
            picture, true = frame.crop(crops.canvases[:, :3] / 255, box), frame.from_source(crops.labels, box)
            found = network.read(picture.to(data.device)).cpu()
            size = layouts.face_size(frame.from_source(crops.placement, box))
            errors.append((found - self._wanted(true)).norm(dim=-1).mean(1) / size)
            x, y = found[0].nan_to_num().round().long().T
            x, y = x.clamp(0, frame.width_px - 1), y.clamp(0, frame.height_px - 1)
            picture[0, :, y, x] = torch.tensor([[0.0], [1.0], [0.0]])
            samples.append(picture)
        return float(torch.cat(errors).mean()), torch.cat(samples[:: -(-len(samples) // 48)])

    def _wanted(self, labels: Tensor) -> Tensor:
        return labels[:, self._layout.nose, None] if self.settings.nose_only else labels
