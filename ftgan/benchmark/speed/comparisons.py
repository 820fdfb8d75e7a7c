"""Timing a task through its command and through Python, beside a baseline."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ftgan.benchmark.report.output import markdown
from ftgan.files import spreadsheets
from ftgan.files.writing import sole_writer
from ftgan.runtime.terminal import progress

Run = Callable[[Sequence[Path], Path], object]
"""Does a task on photos. It may write to the folder."""

_WARM_UP_SHARE = 0.1


@dataclass(frozen=True)
class Comparison:
    task: str
    photos: Sequence[Path]
    baseline_name: str
    baseline: Run
    command: Run | None = None
    python: Run | None = None


@dataclass(frozen=True)
class Result:
    """Milliseconds a photo."""

    task: str
    photos: int
    baseline: str
    baseline_ms: float
    command_ms: float | None
    python_ms: float | None
    hardware: str


COLUMNS = [column.name for column in fields(Result)]
RESULTS = "commands.csv"


def run_comparisons(comparisons: Sequence[Comparison], out: Path, hardware: str) -> str:
    """Write OUT/commands.csv, and give the same as a table."""
    timed, results = cache(_milliseconds), []
    with sole_writer(out), spreadsheets.writing_table(out / RESULTS, COLUMNS) as write:
        for comparison in progress(comparisons, "Tasks", len(comparisons)):
            photos = tuple(comparison.photos)
            baseline = timed(comparison.baseline, photos)
            command, python = (timed(run, photos) if run else None for run in (comparison.command, comparison.python))
            results.append(
                Result(comparison.task, len(photos), comparison.baseline_name, baseline, command, python, hardware)
            )
            write(dict(zip(COLUMNS, ("" if cell is None else cell for cell in astuple(results[-1])), strict=True)))
    return f"On {hardware}: ms a photo, and times the baseline's speed\n\n{_table(results)}\n"


def _milliseconds(run: Run, photos: Sequence[Path]) -> float:
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        run(photos[: max(2, round(_WARM_UP_SHARE * len(photos)))], Path(first))
        start = time.perf_counter()
        run(photos, Path(second))
        return round(1000 * (time.perf_counter() - start) / len(photos), 3)


def _table(results: Iterable[Result]) -> str:
    rows = [
        [one.task, one.baseline, f"{one.baseline_ms:.1f}"]
        + [f"{ms:.1f} ({one.baseline_ms / ms:.1f}×)" if ms else "" for ms in (one.command_ms, one.python_ms)]
        for one in results
    ]
    return markdown(["task", "baseline", "its ms", "command", "Python"], rows)
