"""Timing each stage of `ftgan frontalize`, beside those of the stock pipeline."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from alignment.geometry.frames import PORTRAIT
from ftgan.benchmark.report.output import markdown
from ftgan.benchmark.speed.stock import StockPipeline
from ftgan.files import spreadsheets
from ftgan.files.writing import sole_writer
from ftgan.models.generators.generator import Generator
from ftgan.models.storage.weights import channels_last
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.workers import Workers
from ftgan.runtime.devices import half_precision, hardware
from ftgan.runtime.stopwatch import Stopwatch
from ftgan.runtime.terminal import counted

COLUMNS = ("variant", "stage", "ms_per_photo", "photos", "faces", "hardware")
STAGES = ("read", "detect", "align", "keypoints", "quality", "3D fit", "warp", "generate", "write")
_TIMED_BATCHES = 3


FrontalizeCommand = Callable[[Frontalizer, Sequence[Path], Path], int]
"""Frontalizes photos into a folder, and gives the number of faces."""


@dataclass(frozen=True)
class Timing:
    faces: int
    milliseconds: dict[str, float]
    """For a photo: each stage's, and the "total" by the clock."""


@dataclass(frozen=True)
class Timings:
    baseline: Timing
    ours: Timing
    paper_generator_ms: float
    photos: int
    hardware: str

    def __str__(self) -> str:
        both = self.baseline, self.ours
        rows = [
            [stage, *(f"{one.milliseconds[stage]:.1f}" if stage in one.milliseconds else "" for one in both)]
            for stage in (*STAGES, "total")
        ]
        theirs, ours = (one.milliseconds["total"] for one in both)
        rows += [["photos a second", f"{1000 / theirs:.1f}", f"{1000 / ours:.1f}"]]
        rows += [["faces found", *(str(one.faces) for one in both)]]
        return (
            f"{counted(self.photos, 'photo')} on {self.hardware}, from file to file\n\n"
            f"{markdown(['ms a photo', 'baseline', 'ftgan'], rows)}\n\n"
            f"ftgan frontalize has {theirs / ours:.1f} times the baseline's speed.\n"
            f"The paper's generator alone, batched as ftgan runs it, takes {self.paper_generator_ms:.2f} ms a face.\n"
        )


def time_frontalize(photos: Sequence[Path], out: Path, device: str | None, command: FrontalizeCommand) -> Timings:
    """Write OUT/frontalize.csv. Models are loaded and warmed up before the clock starts."""
    spreadsheets.check_replaceable(out / "frontalize.csv", COLUMNS)
    frontalizer = Frontalizer(device=device)
    locator, stock = frontalizer.locator, StockPipeline(frontalizer.locator.device)
    workers = min(Workers.on(locator.device).count, -(-len(photos) // locator.batch_size))

    with sole_writer(out):
        timings = Timings(
            _time(stock.frontalize, photos, 2, stock.stopwatch, 1),
            _time(partial(command, frontalizer), photos, workers * locator.batch_size, locator.stopwatch, workers),
            _batched_ms(channels_last(stock.generator), locator.batch_size, locator.device),
            len(photos),
            hardware(locator.device),
        )
        with spreadsheets.writing_table(out / "frontalize.csv", COLUMNS) as write:
            alone = Timing(locator.batch_size * _TIMED_BATCHES, {"generate": timings.paper_generator_ms})
            for variant, timing in (("baseline", timings.baseline), ("ftgan", timings.ours), ("paper", alone)):
                count = alone.faces if timing is alone else len(photos)
                for stage, ms in timing.milliseconds.items():
                    cells = variant, stage, round(ms, 3), count, timing.faces, timings.hardware
                    write(dict(zip(COLUMNS, cells, strict=True)))
    return timings


def _time(
    run: Callable[[Sequence[Path], Path], int], photos: Sequence[Path], warm_up: int, stopwatch: Stopwatch, workers: int
) -> Timing:
    """Stages that run side by side share the clock, so their times are divided by the number of workers."""
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        run(photos[:warm_up], Path(first))
        stopwatch.seconds.clear()
        start = time.perf_counter()
        faces = run(photos, Path(second))
        total = time.perf_counter() - start
    seconds = {stage: stopwatch.seconds[stage] / workers for stage in STAGES if stage in stopwatch.seconds}
    return Timing(faces, {stage: 1000 * spent / len(photos) for stage, spent in (seconds | {"total": total}).items()})


def _batched_ms(generator: Generator, batch_size: int, device: torch.device) -> float:
    crops, ends = torch.rand(batch_size, 3, PORTRAIT.height_px, PORTRAIT.width_px, device=device), []
    for _ in range(1 + _TIMED_BATCHES):
        with half_precision(device):
            # Reading a pixel waits for the device.
            generator(crops, crops, crops, crops)[0, 0, 0, 0].item()
        ends.append(time.perf_counter())
    return 1000 * (ends[-1] - ends[0]) / (_TIMED_BATCHES * batch_size)
