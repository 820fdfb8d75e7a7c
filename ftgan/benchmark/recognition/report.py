"""The recognition benchmark's report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import ImageOps

from alignment.geometry.canvas import to_picture
from alignment.geometry.frames import PORTRAIT
from ftgan.benchmark.recognition import likeness
from ftgan.benchmark.recognition.answer import HOW_TO_READ
from ftgan.benchmark.recognition.charts import cmc_chart, roc_chart, yaw_chart
from ftgan.benchmark.recognition.methods import Method, Probe
from ftgan.benchmark.recognition.scores import SIMILARITY, SIMILARITY_TITLE, TITLES, Result, Score, own_columns
from ftgan.benchmark.recognition.tables import pivot, table_with_intervals
from ftgan.benchmark.report.output import Output, Section, Tile
from ftgan.data.layouts import spread
from ftgan.data.protocols import PROFILE, Trial, group_title
from ftgan.errors import UnreadableImageError
from ftgan.pipeline.stages.locate.locator import Locator

FAILURES_SHOWN = 3
_SHOWN_AT_A_YAW, _PROFILES_SHOWN = 3, 8
_HOW_TO_READ = (
    "A stock recogniser judges each method's picture against the gallery's own photos, and a missed face counts as a "
    "failure. 'original' is the photo itself. 1:1 figures are at the recogniser's stock threshold, except that "
    "'matcher' uses its calibrated ones. Shading and brackets are 95% bootstrap intervals, from resampling the "
    "probed people."
)
_PICTURES = "Frontalized pictures are synthesized. They are guesses, and no evidence of who someone is."


class Report:
    def __init__(
        self, trial: Trial, results: Sequence[Result], methods: Mapping[str, Method], locator: Locator, ordinary: bool
    ) -> None:
        """`methods` are those that make pictures, under their names in `results`."""
        self._trial, self._results, self._methods = trial, results, methods
        self._own = own_columns(trial)
        gallery = {photo.path for photo in trial.gallery}
        self._probe = lru_cache(16)(lambda path: Probe(path, locator, ordinary and path not in gallery))

    def write(self, output: Output, scores: Sequence[Score], description: str, paragraphs: Sequence[str]) -> None:
        sections = [
            Section("Does it help?", HOW_TO_READ, points=paragraphs),
            Section("What was measured", f"{description} {_HOW_TO_READ}"),
            Section("Pictures", _PICTURES, strips=self._grid()),
        ]
        sections += [
            Section(title, chart=yaw_chart(scores, metric), table=table_with_intervals(scores, metric))
            for metric, title in TITLES.items()
        ]
        sections += [
            Section(title, table=table_with_intervals(scores, metric))
            for metric, title in {SIMILARITY: SIMILARITY_TITLE, **likeness.TITLES}.items()
            if pivot(scores, metric)
        ]
        sections.append(Section("CMC curves, all probes", chart=cmc_chart(self._trial, self._results)))
        sections += [
            Section(f"ROC curves, {group_title(yaw)}", chart=roc_chart(self._trial, self._results, rows))
            for yaw, rows in self._trial.by_yaw().items()
        ]
        sections += map(self._failures, self._results)
        output.write_page("Recognition across poses", self._trial.gallery, "", sections)

    def _tile(self, path: Path, caption: str, method: Method | None = None) -> Tile:
        probe, picture = self._probe(path), None
        with suppress(UnreadableImageError):
            picture = (method or Method()).picture(probe)
            if picture is probe.image and probe.face:
                picture = to_picture(PORTRAIT.crop(probe.face.canvas.cpu(), probe.face.pose.box)[0])
        return Tile.of(
            picture and ImageOps.pad(picture, (PORTRAIT.width_px, PORTRAIT.height_px), color="grey"), caption
        )

    def _grid(self) -> list[list[Tile]]:
        """A few probes at each yaw, chosen by their place in the list and not by how they came out."""
        grid = []
        by_yaw = self._trial.by_yaw()
        for number, (yaw, rows) in enumerate(by_yaw.items()):
            count = _PROFILES_SHOWN if yaw == PROFILE else _SHOWN_AT_A_YAW
            for row in spread(np.roll(rows, -number * len(rows) // (count * len(by_yaw))).tolist(), count):
                path, title = self._trial.probes[row].path, group_title(yaw)
                tiles = [self._tile(path, f"{name}, {title}", method) for name, method in self._methods.items()]
                grid.append([*tiles, self._tile(self._trial.gallery[self._own[row]].path, "real front")])
        return grid

    def _failures(self, result: Result) -> Section:
        """How many probes had no face, and the ones that a stranger won by the widest margin."""
        trial, distances = self._trial, result.comparisons.distances
        own = distances[np.arange(len(distances)), self._own]
        strangers = np.where(self._own[:, None] == np.arange(distances.shape[1]), np.inf, distances)
        wrong = np.flatnonzero(np.isfinite(own) & (strangers.min(1) <= own))
        shown = []
        for row in sorted(wrong, key=lambda row: strangers[row].min() - own[row])[:FAILURES_SHOWN]:
            probe, right, taken = (
                trial.probes[row],
                trial.gallery[self._own[row]],
                trial.gallery[strangers[row].argmin()],
            )
            shown.append(
                [
                    self._tile(probe.path, probe.path.name, self._methods.get(result.method)),
                    self._tile(right.path, f"is {right.name}: {own[row]:.2f}"),
                    self._tile(taken.path, f"nearest {taken.name}: {strangers[row].min():.2f}"),
                ]
            )
        text = f"No face found in {result.comparisons.missed.sum()} of the probes. " + (
            "Each row is a probe, its own gallery photo, and the stranger who was nearer, with their distances."
            if shown
            else "No stranger was nearest to any other."
        )
        return Section(f"Worst failures: {result.recognizer}, {result.method}", text, strips=shown)
