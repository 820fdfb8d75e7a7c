"""`ftgan benchmark speed`: handing the commands to the benchmark that times them."""

from collections.abc import Sequence
from pathlib import Path

from ftgan.benchmark.speed.frontalize import FrontalizeCommand
from ftgan.commands.frontalize.run import Request, frontalize_folder
from ftgan.commands.frontalize.workers import worker_count
from ftgan.pipeline.frontalizer import Frontalizer


def _faces_written(frontalizer: Frontalizer, photos: Sequence[Path], out: Path) -> int:
    statuses = frontalize_folder(frontalizer, Request(photos, out)).statuses
    return statuses["frontalized"] + statuses["aligned"]


FRONTALIZE = FrontalizeCommand(_faces_written, worker_count)
