"""Training the keypoint hourglass on labelled photos."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from alignment import keypoints
from alignment.aligner import Misalignment
from alignment.boxes import move, pixel_grid, sample, true_box
from alignment.hourglass import HEATMAP_STRIDE, Hourglass, heatmap_centres, soft_argmax
from alignment.keypoint_network import KeypointArchitecture
from ftgan.data.layouts import spread
from ftgan.training.augment import roughen, uniform
from ftgan.training.imagenet import load_imagenet
from ftgan.training.sampling import SingleViews
from ftgan.training.task import Batch, Data, Objective, Settings, Task


@dataclass(frozen=True)
class KeypointSettings(Settings):
    network: KeypointArchitecture = field(default_factory=KeypointArchitecture)
    imagenet: bool = True
    """Start the encoder from ImageNet's weights, and leave its stem and first layer as they are."""
    jitter: Misalignment = field(default_factory=lambda: Misalignment(0.07, 0.13, 16))
    stretch: float = 0.12
    """Faces are made up to this much wider or narrower."""


PRESETS = {
    "default": KeypointSettings(steps=2400, learning_rate=2e-3, weight_decay=0.05, validate_every=400),
    "tiny": KeypointSettings(
        steps=6,
        batch_size=2,
        val_share=0.0,
        validation_photos=4,
        imagenet=False,
        network=KeypointArchitecture(64, channels=8),
    ),
}


class _Heatmaps(Objective):
    def __init__(self, hourglass: Hourglass) -> None:
        super().__init__()
        self.hourglass = hourglass

    def forward(self, batch: Batch, step: int) -> dict[str, Tensor]:
        logits, true = self.hourglass(batch["crops"]).float().contiguous(), batch["keypoints"]
        distances = torch.cdist(true, heatmap_centres(logits)[None]) / HEATMAP_STRIDE
        target = (-(distances**2) / (2 * 0.7**2)).clamp(min=-50).softmax(-1)
        return {
            "heatmap": -(target * logits.flatten(2).log_softmax(-1)).sum(-1).mean(),
            "distance": 2 * (soft_argmax(logits) - true).norm(dim=-1).mean() / HEATMAP_STRIDE,
        }


class KeypointTask(Task):
    network: Hourglass

    def __init__(self, settings: KeypointSettings, data: Data, start: Hourglass | None) -> None:
        self.settings, self.data = settings, data
        self.validates = bool(data.val)
        self.network = start or Hourglass(settings.network)
        if settings.imagenet:
            encoder = self.network.encoder
            if start is None:
                load_imagenet(encoder)
            for part in (encoder.conv1, encoder.bn1, encoder.layers[0]):
                part.requires_grad_(False)
        self.objectives = [_Heatmaps(self.network)]
        self.compilable = [self.network]
        self.load, self.steps = SingleViews(settings, data), settings.length(len(data.train), data.processes)

    def augment(self, loaded: Batch) -> Batch:
        canvases, true = loaded["canvases"] / 255, loaded["keypoints"]
        size, frame = len(true), self.network.frame
        boxes = move(true_box(true), uniform(-1, 1, size, 4) * self.settings.jitter.limits())
        stretch = torch.stack([1 + uniform(-1, 1, size, 1) * self.settings.stretch, torch.ones(size, 1)], -1)
        centre = frame.centre_box()[0, :2]
        grid = (pixel_grid(frame.width_px, frame.height_px).view(1, -1, 2) - centre) / stretch + centre
        pictures = sample(canvases, frame.to_source(grid, boxes).view(size, frame.height_px, -1, 2))
        points = (frame.from_source(true, boxes) - centre) * stretch + centre
        return {"crops": roughen(pictures, 3.5), "keypoints": points}

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """Mean error as a share of face size, from the true boxes."""
        frame, data = self.network.frame, self.data
        errors, samples = [], []
        for row in data.store.rows(spread(data.val or data.train, self.settings.validation_photos)):
            crops = data.store.load([row])
            box = true_box(crops.keypoints)
            picture = frame.crop(crops.canvases[:, :3] / 255, box)
            found = soft_argmax(network(picture.to(data.device))).cpu()
            errors.append(keypoints.mean_error(found, frame.from_source(crops.keypoints, box)))
            x, y = found[0].nan_to_num().round().long().T
            picture[0, :, y, x] = torch.tensor([[0.0], [1.0], [0.0]])
            samples.append(picture)
        return float(torch.cat(errors).mean()), torch.cat(samples[:: -(-len(samples) // 48)])
