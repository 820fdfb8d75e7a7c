"""Timing the paper's training step, beside a plain run of the same networks."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, fields, replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ftgan.errors import FtganError
from ftgan.files import spreadsheets
from ftgan.files.writing import sole_writer
from ftgan.models.storage.keypoints import untrained_fan
from ftgan.runtime.devices import hardware
from ftgan.runtime.terminal import progress
from ftgan.training.engine.devices import default_workers, make_accelerator, uses_bf16
from ftgan.training.engine.task import Data
from ftgan.training.engine.trainer import Trainer
from ftgan.training.faces.crops import CropStore
from ftgan.training.faces.labellers import PredictedLabels
from ftgan.training.faces.selection import HeldOut, Selection, select_photos
from ftgan.training.frontalizer.settings import FrontalizerSettings
from ftgan.training.frontalizer.task import FrontalizerTask
from ftgan.training.job import Source, Sources, prepare
from ftgan.training.run import choose_settings

log = logging.getLogger(__name__)

_SIDE_VIEWS, _FRONTS = 48, 16
# On a GPU: enough for compiling, and to use up what the workers loaded meanwhile.
_WARM_UP_STEPS = 40


@dataclass(frozen=True)
class Timing:
    variant: str
    samples_per_second: float
    batch_size: int
    precision: str
    compiled: bool
    keypoint_source: str
    hardware: str


COLUMNS = [column.name for column in fields(Timing)]


@dataclass(frozen=True)
class Timings:
    baseline: Timing
    ours: Timing

    def __str__(self) -> str:
        ours = self.ours
        lines = [
            f"{row.variant:9}{row.samples_per_second:9.2f} samples a second: batch {row.batch_size}, {row.precision}, "
            + ("compiled" if row.compiled else "eager")
            for row in (self.baseline, ours)
        ]
        ratio = ours.samples_per_second / self.baseline.samples_per_second
        title = f"Training step on {ours.hardware}, with keypoint loss: {ours.keypoint_source}"
        return "\n".join([title, *lines, f"ftgan has {ratio:.1f} times the baseline's speed."])


def trainable(data: Sequence[Path]) -> bool:
    try:
        select_photos(data, None, None, HeldOut())
    except FtganError as error:
        log.warning(f"The training step is not timed. {error}")
        return False
    return True


def time_training(data: Sequence[Path], out: Path, config: Path | None, steps: int | None) -> Timings:
    """Time `steps` of each, loading included, and write OUT/results.csv."""
    spreadsheets.check_replaceable(out / "results.csv", COLUMNS)
    settings = choose_settings("frontalizer", "paper", config)
    assert isinstance(settings, FrontalizerSettings)
    if settings.keypoint_source == "fan" and not find_spec("face_alignment"):
        settings = replace(settings, keypoint_source="hourglass")
    accelerator = make_accelerator(settings)
    if accelerator.num_processes > 1:
        raise FtganError("This times one process. Run it without accelerate launch.")
    chosen = _few(select_photos(data, None, None, HeldOut()))
    settings = settings.unpaired() if chosen.unpaired else settings
    steps = steps or (2 if accelerator.device.type == "cpu" else 50)
    with sole_writer(out), TemporaryDirectory() as folder, closing(CropStore(Path(folder) / "crops.sqlite")) as store:
        faces = prepare(Sources(Source(chosen, PredictedLabels(accelerator.device))), store, accelerator)
        plain = replace(settings, batch_size=1, precision="fp32", channels_last=False, compile=False)
        timings = Timings(_time("baseline", plain, faces, steps), _time("ftgan", settings, faces, steps))
        with spreadsheets.writing_table(out / "results.csv", COLUMNS) as write:
            for row in (timings.baseline, timings.ours):
                write(asdict(row))
    return timings


def _few(chosen: Selection) -> Selection:
    """The first photos of each of a few people, or of both unpaired folders."""
    first = sorted(chosen.train, key=lambda photo: (photo.person, photo.sitting))
    groups = [[photo for photo in first if photo.frontal == frontal] for frontal in (False, True)]
    last = first[-_FRONTS:] if chosen.unpaired else []
    return Selection(list(dict.fromkeys([*groups[0][:_SIDE_VIEWS], *groups[1][:_FRONTS], *last])), [])


def _time(variant: str, settings: FrontalizerSettings, data: Data, steps: int) -> Timing:
    gpu = data.device.type == "cuda"
    warm_up = _WARM_UP_STEPS if gpu else 1
    settings = replace(settings, epochs=0, steps=warm_up + steps)
    # FAN takes as long with any weights, so none are downloaded.
    fan = untrained_fan() if settings.keypoint_source == "fan" else None
    task = FrontalizerTask(settings, data, None, fan)
    trainer = Trainer(task, settings, make_accelerator(settings))
    # Each step ends by reading its losses, which waits for the device.
    ends = [time.perf_counter() for _ in progress(trainer.run(default_workers(data.device)), variant, task.steps)]
    rate = steps * settings.batch_size / (ends[-1] - ends[warm_up - 1])
    precision = "bf16" if uses_bf16(settings) else "fp32"
    source = settings.keypoint_source if settings.losses.keypoint else "none"
    return Timing(
        variant, round(rate, 4), settings.batch_size, precision, settings.compile, source, hardware(data.device)
    )
