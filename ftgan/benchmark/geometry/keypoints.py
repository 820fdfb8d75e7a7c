"""`ftgan benchmark keypoints`: keypoint networks against labels, by yaw."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torchvision.utils import make_grid

from alignment.geometry import layouts
from alignment.geometry.canvas import to_picture
from alignment.geometry.frames import CANVAS
from alignment.keypoints.network import KeypointNetwork
from ftgan.benchmark.geometry import labelled
from ftgan.benchmark.recognition.choices import unused_name
from ftgan.benchmark.recognition.scores import Score
from ftgan.benchmark.report.charts import line_chart
from ftgan.benchmark.report.output import Outcome, Output, Section, Tile, as_text
from ftgan.data.landmarks import Labels
from ftgan.data.layouts import Photo, spread
from ftgan.data.protocols import group_title
from ftgan.errors import FtganError
from ftgan.files.images import load_image
from ftgan.models.storage.keypoints import load_keypoints
from ftgan.models.storage.weights import model_name
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.runtime.devices import choose_device
from ftgan.runtime.terminal import counted

log = logging.getLogger(__name__)

TITLES = {
    "error": "Mean error of all points, % of face size",
    "nose_error": "Mean error of the nose tip, % of face size",
    "within_5pct": "Faces with an error under 5%, %",
    "miss_rate": "Detector misses, %",
}
_SHOWN = 6


@dataclass(frozen=True)
class _Measured:
    yaws: np.ndarray
    points: dict[str, list[Tensor | None]]
    """Each network's, in each photo."""
    values: dict[tuple[str, str], np.ndarray]
    """By network and metric, for each photo; NaN where it doesn't apply."""
    unread: int


def benchmark_keypoints(
    data: Path, out: Path, models: Sequence[str], split: str, people: Path | None, device: str | None
) -> Outcome:
    output, locator = Output(out), Locator(choose_device(device))
    networks, trained = {"hourglass": locator.reader.keypoints}, locator.people
    for model in models:
        loaded = load_keypoints(model)
        networks[unused_name(model_name(Path(model)), networks)] = loaded.network.to(locator.device)
        trained |= loaded.people
    photos, labels = labelled.unseen_photos(data, people, split, trained)
    networks = {name: network for name, network in networks.items() if _comparable(name, network, labels)}
    if not networks:
        raise FtganError(f"No network gives the {labels.count} points of {labels.name}. Add one with --model.")
    with output.held():
        measured = _measure(locator, networks, photos, labels)
        persons, groups = np.array([photo.person for photo in photos]), labelled.yaw_groups(measured.yaws)
        means = {
            key: {yaw: labelled.mean_over(values[rows], persons[rows]) for yaw, rows in groups.items()}
            for key, values in measured.values.items()
            if not np.isnan(values).all()
        }
        scores = [
            Score("", name, yaw, metric, **vars(mean))
            for (name, metric), row in means.items()
            for yaw, mean in row.items()
            if mean.n
        ]
        sections = []
        for metric, title in TITLES.items():
            if rows := {name: row for (name, own), row in means.items() if own == metric}:
                lines = {
                    name: [(yaw, 100 * mean.value) for yaw, mean in row.items() if yaw is not None]
                    for name, row in rows.items()
                }
                header = ["network", *map(group_title, groups)]
                table = [header, *([name, *map(str, row.values())] for name, row in rows.items())]
                chart = line_chart({"": lines}, "yaw, degrees", "%") if metric.endswith("error") else b""
                sections.append(Section(title, chart=chart, table=table))
        sections += _pictures(locator, networks, photos, labels, measured)
        description = (
            f"{counted(len(photos), 'photo')}, against {labels.name}. Each network looks once, from the aligner's box. "
            "A missed face is left out of the mean errors, and is not among those under 5%."
        ) + (" The labels' single point is taken for the nose tip." if labels.count == 1 else "")
        output.write_results(scores)
        output.write_page("Keypoints", photos, description, sections)
    return Outcome(as_text(description, sections), scores, measured.unread, out)


def _comparable(name: str, network: KeypointNetwork, labels: Labels) -> bool:
    if network.count == labels.count or network.layout.nose_shared_with(layouts.Layout.with_count(labels.count)):
        return True
    log.warning(f"Left out: {name}, whose {network.count} points have none in common with the labels' {labels.count}.")
    return False


def _measure(
    locator: Locator, networks: dict[str, KeypointNetwork], photos: Sequence[Photo], labels: Labels
) -> _Measured:
    points: dict[str, list[Tensor | None]] = {name: [None] * len(photos) for name in networks}
    values = {(name, metric): np.full(len(photos), np.nan) for name in networks for metric in TITLES}
    yaws, unread = [], 0
    for row, (photo, image) in enumerate(zip(photos, labelled.images(photos), strict=True)):
        true = labels.points[photo.path]
        face = locator.labelled(image, true) if image else None
        yaws.append(labelled.yaw_step(photo, face))
        unread += image is None
        for name in networks:
            values[name, "miss_rate"][row], values[name, "within_5pct"][row] = face is None, 0
        if not (image and face):
            continue
        box = CANVAS.box_from_source(face.box, face.window)
        # A few points don't outline a face.
        size = layouts.face_size(true if len(true) >= layouts.BIOID.count else face.keypoints)
        for name, network in networks.items():
            found = CANVAS.to_source(network.points(face.canvas, box.to(locator.device)).cpu(), face.window)[0]
            points[name][row] = found
            if noses := network.layout.nose_shared_with(layouts.Layout.with_count(labels.count)):
                error = (found[noses[0]] - true[noses[1]]).norm() / size
                values[name, "nose_error"][row] = error
            if len(found) == len(true):
                values[name, "error"][row] = error = (found - true).norm(dim=1).mean() / size
            values[name, "within_5pct"][row] = error < 0.05
    if all(found is None for own in points.values() for found in own):
        raise labelled.nothing_found(labels)
    return _Measured(np.array(yaws), points, values, unread)


def _pictures(
    locator: Locator, networks: dict[str, KeypointNetwork], photos: Sequence[Photo], labels: Labels, measured: _Measured
) -> list[Section]:
    errors = {}
    for name, network in networks.items():
        errors[name] = measured.values[name, "error" if network.count == labels.count else "nose_error"]

    def tile(name: str, row: int) -> Tile:
        photo, found = photos[row], measured.points[name][row]
        face = locator.labelled(load_image(photo.path), labels.points[photo.path])
        assert face and found is not None
        return Tile.of(
            _drawn(face, labels.points[photo.path], found), f"{name}, {photo.path.name}: {errors[name][row]:.1%}"
        )

    rows = np.flatnonzero(~np.isnan(next(iter(errors.values()))))
    typical = spread(rows[measured.yaws[rows].argsort(kind="stable")].tolist(), _SHOWN)
    worst = {name: rows[np.argsort(-own[rows])[:_SHOWN]] for name, own in errors.items()}
    return [
        Section(
            "Predictions",
            "Labels are blue, and predictions yellow. The photos are spread over the yaws, however they came out.",
            strips=[[tile(name, row) for row in typical] for name in networks],
        ),
        Section("Worst cases", strips=[[tile(name, row) for row in own] for name, own in worst.items()]),
        Section("First-layer filters", strips=[[Tile.of(_filters(one), name) for name, one in networks.items()]]),
    ]


def _drawn(face: Located, true: Tensor, found: Tensor) -> Image.Image:
    picture = to_picture(face.canvas[0])
    for points, colour in ((true, labelled.TRUE_RGB), (found, labelled.FOUND_RGB)):
        labelled.draw_points(picture, CANVAS.from_source(points[None], face.window)[0], colour)
    return picture.crop((50, 50, 270, 270))


def _filters(network: nn.Module) -> Image.Image:
    kernels = next(layer for layer in network.modules() if isinstance(layer, nn.Conv2d)).weight.cpu()
    kernels = 0.5 + kernels / (2 * kernels.abs().amax((1, 2, 3), keepdim=True) + torch.finfo().eps)
    grid = to_picture(make_grid(kernels, round(len(kernels) ** 0.5), padding=1, pad_value=1))
    return grid.resize((grid.width * 8, grid.height * 8), Image.Resampling.NEAREST)
