"""How near each method's picture is to the person's real front, by SSIM and by a perceptual distance."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms.functional import gaussian_blur, rgb_to_grayscale

from alignment.geometry.frames import PORTRAIT
from alignment.geometry.oval import FACE_OVAL
from ftgan.benchmark.recognition.methods import Method, Probe
from ftgan.benchmark.recognition.scores import Score, mean_score, own_columns
from ftgan.data.layouts import Photo
from ftgan.data.protocols import Trial
from ftgan.errors import UnreadableImageError
from ftgan.files.embedding_cache import Arrays, EmbeddingCache
from ftgan.files.writing import stamp
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.pipeline.stages.warp import align

TITLES = {"ssim": "SSIM against the real front (1 is alike)", "perceptual": "Perceptual distance from the real front"}
# Wang et al.'s window, and their constants for pictures in 0..1.
_SSIM_WINDOW_PX, _SSIM_SIGMA_PX, _SSIM_FLOORS = 11, 1.5, (0.01**2, 0.03**2)


class Likeness:
    """Both pictures are found and aligned afresh, whoever made them, and only the face's oval counts."""

    def __init__(
        self, trial: Trial, everyone: Sequence[Photo], methods: Mapping[str, Method], locator: Locator
    ) -> None:
        self._trial, self._locator = trial, locator
        self._methods = {name: method for name, method in methods.items() if type(method) is not Method}
        self._of_sitting = {(photo.person, photo.sitting): photo for photo in reversed(everyone) if photo.frontal}
        self._enrolled = {photo.person: photo for photo in trial.gallery}
        self._front = lru_cache(64)(self._aligned_front)
        self._measured: list[list[Arrays]] = []

    def measure(self, photo: Photo, probe: Probe, cache: EmbeddingCache) -> None:
        """Call it on the trial's probes in turn. The front is of the same sitting, if that has another."""
        front = self._of_sitting.get((photo.person, photo.sitting), photo)
        path = (self._enrolled[photo.person] if front == photo else front).path
        recipe = f"aligned likeness {self._locator.digest} {path.name!a} {stamp(path)}{probe.condition}"
        self._measured.append(
            [
                cache.get(probe.path, f"{recipe} {method.recipe(probe)}", partial(self._compare, method, probe, path))
                for method in self._methods.values()
            ]
        )

    def scores(self) -> Iterator[Score]:
        person = own_columns(self._trial)
        for column, name in enumerate(self._methods):
            figures = np.array([row[column].get("figures", [np.nan] * len(TITLES)) for row in self._measured])
            for yaw, rows in self._trial.by_yaw().items():
                for metric, values in zip(TITLES, figures[rows].T, strict=True):
                    yield mean_score("", name, yaw, metric, values, person[rows])

    def _aligned_front(self, path: Path) -> Tensor | None:
        face = Probe(path, self._locator).face
        return align([face]) if face else None

    @torch.no_grad()
    def _compare(self, method: Method, probe: Probe, front: Path) -> Arrays:
        with suppress(UnreadableImageError):
            picture, real = method.picture(probe), self._front(front)
            if picture is None or real is None:
                return {}
            if (face := self._locator.largest(picture)) is None:
                return {}
            made = align([face])
            oval = (FACE_OVAL.radius(PORTRAIT, real.device) < 1).float()
            figures = _mean_over(oval, ssim_map(made, real)), self._perceptual_distance(made, real, oval)
            return {"figures": np.array(figures)}
        return {}

    def _perceptual_distance(self, made: Tensor, real: Tensor, oval: Tensor) -> float:
        """As LPIPS without its learnt weights, on the three ResNet layers of the bundled quality network."""
        layers = (
            F.normalize(maps)
            for maps in self._locator.reader.judge.network.get_submodule("encoder")(torch.cat([made, real]))[1:]
        )
        return float(
            np.mean([_mean_over(oval, (maps[:1] - maps[1:]).square().sum(1, keepdim=True)) for maps in layers])
        )


def ssim_map(a: Tensor, b: Tensor) -> Tensor:
    """(n, 1, h, w), of the brightness of RGB pictures."""
    a, b = rgb_to_grayscale(a), rgb_to_grayscale(b)
    moments = gaussian_blur(torch.cat([a, b, a * a, b * b, a * b], 1), _SSIM_WINDOW_PX, _SSIM_SIGMA_PX)
    mean_a, mean_b, squares_a, squares_b, products = moments.split(1, dim=1)
    light, structure = _SSIM_FLOORS
    variances, covariance = squares_a + squares_b - mean_a**2 - mean_b**2, products - mean_a * mean_b
    alike_in_light = (2 * mean_a * mean_b + light) / (mean_a**2 + mean_b**2 + light)
    return alike_in_light * (2 * covariance + structure) / (variances + structure)


def _mean_over(mask: Tensor, values: Tensor) -> float:
    weights = F.adaptive_avg_pool2d(mask, values.shape[2])
    return float((values * weights).sum() / weights.sum())
