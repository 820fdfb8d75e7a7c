"""The recognition benchmark's report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import ImageOps

from alignment.geometry.boxes import PORTRAIT
from alignment.geometry.canvas import to_picture
from ftgan.benchmark.recognition.methods import Method, Probe
from ftgan.benchmark.recognition.scores import TITLES, Result, Score, own_columns
from ftgan.benchmark.recognition.tables import percent, pivot
from ftgan.benchmark.report.charts import roc_chart, yaw_chart
from ftgan.benchmark.report.output import Output, Tile, address
from ftgan.data.protocols import Trial
from ftgan.errors import UnreadableImageError
from ftgan.pipeline.locate import Locator

FAILURES_SHOWN = 3


class Report:
    def __init__(
        self, trial: Trial, results: Sequence[Result], methods: Mapping[str, Method], locator: Locator, ordinary: bool
    ) -> None:
        """`methods` are those that make pictures, under their names in `results`."""
        self._trial, self._results, self._methods = trial, results, methods
        self._own = own_columns(trial)
        gallery = {photo.path for photo in trial.gallery}
        self._probe = lru_cache(16)(lambda path: Probe(path, locator, ordinary and path not in gallery))

    def write(self, output: Output, scores: Sequence[Score], description: str) -> None:
        trial, results, svg = self._trial, self._results, partial(address, "svg+xml")
        output.write_page(
            "Recognition across poses",
            trial.gallery,
            "report.html",
            description=description,
            sections=[
                (metric, title, svg(yaw_chart(results, scores, metric)), pivot(scores, metric))
                for metric, title in TITLES.items()
            ],
            curves={yaw: svg(roc_chart(trial, results, rows)) for yaw, rows in trial.by_yaw().items()},
            grid=self._grid(),
            failures=[(result, *self._failures(result)) for result in results],
            percent=percent,
        )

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
        """A probe at each yaw, chosen by its place in the list and not by how it came out."""
        grid = []
        by_yaw = self._trial.by_yaw()
        for number, (yaw, rows) in enumerate(by_yaw.items()):
            row = rows[number * len(rows) // len(by_yaw)]
            path = self._trial.probes[row].path
            tiles = [self._tile(path, f"{name}, {yaw:g}°", method) for name, method in self._methods.items()]
            grid.append([*tiles, self._tile(self._trial.gallery[self._own[row]].path, "real front")])
        return grid

    def _failures(self, result: Result) -> tuple[int, list[list[Tile]]]:
        """How many probes had no face, and the ones that a stranger won by the widest margin."""
        trial, apart = self._trial, result.comparisons.apart
        own = apart[np.arange(len(apart)), self._own]
        strangers = np.where(self._own[:, None] == np.arange(apart.shape[1]), np.inf, apart)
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
        return int(result.comparisons.missed.sum()), shown
