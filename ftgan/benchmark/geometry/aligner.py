"""`ftgan benchmark aligner`: from labelled photos to the scores and the report."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from alignment.geometry.canvas import to_picture
from alignment.geometry.frames import CANVAS, Frame
from ftgan.benchmark.geometry import labelled
from ftgan.benchmark.geometry.aligner_trial import BUNDLED, CLEAN, OTHER_METHODS, ROLL_DEGREES, ROLLED, AlignerTrial
from ftgan.benchmark.geometry.damage import AMOUNTS
from ftgan.benchmark.recognition.choices import unused_name
from ftgan.benchmark.recognition.scores import Score
from ftgan.benchmark.report.charts import line_chart
from ftgan.benchmark.report.output import COLUMNS, Outcome, Output, Section, Tile, as_text
from ftgan.data.landmarks import TEMPLATES_FILE, read_point_table
from ftgan.data.layouts import spread
from ftgan.data.protocols import group_title
from ftgan.data.splits import beside
from ftgan.files.images import load_image
from ftgan.models.storage.weights import model_name
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.runtime.devices import choose_device, hardware
from ftgan.runtime.terminal import counted

DESCRIPTION = (
    "A box's error is the mean distance of its corners from the true box's, in widths of that box. The detector's "
    "rectangle is only shifted and scaled by constants; keypoints gives the box of the keypoint network's eyes and "
    "mouth, from the detector's box; aligner + keypoints is the whole pipeline. A missed face is left out of the "
    "mean errors, and is not among those aligned."
)
_DAMAGE_TITLES = {"noise": "Gaussian noise, σ", "scarf": "Scarf, % of the face", "random": "Black box, % of the face"}  # noqa: RUF001
_TIMED_BATCHES = 25
_SHOWN = Frame(150, 150, 1.5)


@dataclass(frozen=True)
class AlignerScore(Score):
    labels: str
    condition: str


def benchmark_aligner(
    data: Path, out: Path, models: Sequence[Path], split: str, people: Path | None, device: str | None
) -> Outcome:
    output, chosen = Output(out, (*COLUMNS, "labels", "condition")), choose_device(device)
    locators = {BUNDLED: Locator(chosen)}
    for model in models:
        locators[unused_name(model_name(model), [*OTHER_METHODS, *locators])] = Locator(chosen, aligner=model)
    trained = frozenset().union(*(locator.people for locator in locators.values()))
    photos, labels = labelled.unseen_photos(data, people, split, trained)
    # The London Set's own marks are better than any model's, so the fronts that have them are scored apart.
    sets = [*map(read_point_table, beside([data], TEMPLATES_FILE)), labels]
    owners = [next(one for one in sets if photo.path in one.points) for photo in photos]
    with output.held():
        shares = ([photo for photo, owner in zip(photos, owners, strict=True) if owner is one] for one in sets)
        trials = [AlignerTrial(locators, share, one) for share, one in zip(shares, sets, strict=True) if share]
        if not (timed := next((trial for trial in trials if trial.boxes), None)):
            raise labelled.nothing_found(labels)
        scores = [score for trial in trials for score in _scores(trial)]
        rates = {name: _faces_a_second(locator, timed) for name, locator in locators.items()}
        count = _TIMED_BATCHES * locators[BUNDLED].batch_size
        scores += [
            AlignerScore("", name, None, "faces_per_second", rate, None, None, count, timed.labels.name, CLEAN)
            for name, rate in rates.items()
        ]
        sections = [section for trial in trials for section in _sections(trial, scores, locators)]
        speeds = [["aligner", "faces a second"], *([name, f"{rate:.0f}"] for name, rate in rates.items())]
        sections.append(Section(f"Speed on {hardware(chosen)}, from a decoded photo and its rectangle", table=speeds))
        output.write_results(scores)
        output.write_page("Box alignment", photos, DESCRIPTION, sections)
    return Outcome(as_text(DESCRIPTION, sections), scores, sum(trial.unread for trial in trials), out)


def _scores(trial: AlignerTrial) -> Iterator[AlignerScore]:
    persons = np.array([photo.person for photo in trial.photos])
    for (method, condition), errors in trial.corner_errors.items():
        values = {"within_10pct": errors < 0.1, "within_5pct": errors < 0.05, "corner_error": errors}
        if (method, condition) in trial.keypoint_errors:
            values["keypoint_error"] = trial.keypoint_errors[method, condition]
        if method == "detector":
            values["miss_rate"] = np.isnan(errors)
        for yaw, rows in labelled.yaw_groups(trial.yaws).items():
            for metric, own in values.items() if yaw is None or condition == CLEAN else ():
                if (mean := labelled.mean_over(own[rows].astype(float), persons[rows])).n:
                    yield AlignerScore(
                        "", method, yaw, metric, **vars(mean), labels=trial.labels.name, condition=condition
                    )


def _sections(trial: AlignerTrial, scores: Sequence[AlignerScore], locators: Mapping[str, Locator]) -> list[Section]:
    name, yaws = trial.labels.name, labelled.yaw_groups(trial.yaws)
    methods = [method for method, condition in trial.corner_errors if condition == CLEAN]
    found = {(s.method, s.condition, s.metric, s.yaw): 100 * s.value for s in scores if s.labels == name}

    def table(columns: Mapping[str, tuple[str, str, float | None]], rows: Sequence[str] = methods) -> list[list[str]]:
        cells = [
            [f"{found[row, *key]:.1f}" if (row, *key) in found else "" for key in columns.values()] for row in rows
        ]
        return [["%", *columns], *([row, *own] for row, own in zip(rows, cells, strict=True))]

    def overall(condition: str) -> list[list[str]]:
        metrics = "within_10pct", "within_5pct", "corner_error", "keypoint_error", "miss_rate"
        return table({metric.replace("_", " ").replace("pct", "%"): (condition, metric, None) for metric in metrics})

    limits = np.linspace(0, 0.3, 61)
    curves = {m: [(100 * e, 100 * (trial.corner_errors[m, CLEAN] < e).mean()) for e in limits] for m in methods}
    damage = {f"{kind} {amount}": (kind, amount) for kind, amounts in AMOUNTS.items() for amount in amounts}
    panels = {
        title: {
            method: [(0, found.get((method, CLEAN, "corner_error", None), np.nan))]
            + [(a, found.get((method, f"{kind} {a}", "corner_error", None), np.nan)) for a in AMOUNTS[kind]]
            for method in locators
        }
        for kind, title in _DAMAGE_TITLES.items()
    }
    return [
        Section(
            f"{name}: {counted(len(trial.photos), 'photo')}",
            chart=line_chart({"": curves}, "allowed corner error, %", "aligned, %"),
            table=overall(CLEAN),
        ),
        Section(
            f"{name}: within 10%, by yaw",
            table=table({group_title(yaw): (CLEAN, "within_10pct", yaw) for yaw in yaws}),
        ),
        Section(f"{name}: rolled by {ROLL_DEGREES}° before detection", table=overall(ROLLED)),
        Section(
            f"{name}: mean corner error, when damaged after detection",
            chart=line_chart(panels, "", "corner error, %"),
            table=table({condition: (condition, "corner_error", None) for condition in damage}, list(locators)),
        ),
        Section(f"{name}: the aligner's worst boxes", strips=_worst(trial, locators[BUNDLED])),
    ]


def _worst(trial: AlignerTrial, locator: Locator) -> list[list[Tile]]:
    errors, tiles = trial.corner_errors[BUNDLED, CLEAN], []
    for row in sorted(trial.boxes, key=lambda row: -errors[row])[:2]:
        path, boxes = trial.photos[row].path, trial.boxes[row]
        canvases, windows = locator.cut([load_image(path)] * len(boxes), boxes)
        crops = _SHOWN.crop(canvases.cpu(), CANVAS.box_from_source(boxes, windows))
        captions = f"{path.name}: true", "detector", f"aligner: {errors[row]:.1%}"
        tiles += [Tile.of(to_picture(crop), caption) for crop, caption in zip(crops, captions, strict=True)]
    return [tiles]


def _faces_a_second(locator: Locator, trial: AlignerTrial) -> float:
    rows = np.resize(spread(list(trial.boxes), locator.batch_size), locator.batch_size)
    images = [load_image(trial.photos[row].path) for row in rows]
    boxes, ends = torch.stack([trial.boxes[row][1] for row in rows]), []
    for _ in range(1 + _TIMED_BATCHES):
        locator.align(images, boxes)
        ends.append(time.perf_counter())
    return _TIMED_BATCHES * len(rows) / (ends[-1] - ends[0])
