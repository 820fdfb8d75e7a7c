"""Which of the calibrations on this machine a matcher uses."""

import logging
from collections.abc import Iterable
from pathlib import Path

from ftgan.errors import UncalibratedError
from ftgan.matching.calibration import POSES, Calibration, pair_names, read_calibration
from ftgan.matching.deepface import DeepFaceRecognizer
from ftgan.models.storage.downloads import DOWNLOADS, model_folder
from ftgan.models.storage.weights import BUNDLED
from ftgan.pipeline.options import DEFAULT_RECOGNIZER
from recognition.fingerprint import same_fingerprint
from recognition.interface import Recognizer
from recognition.thresholds import FALSE_ACCEPTS

log = logging.getLogger(__name__)

_GALLERY_SIZES = (1, 10, 100, 1000, 100_000)


def default_recognizer(thresholds: Path | None) -> str:
    """The one that a thresholds file names, or else ftgan's default."""
    if thresholds:
        name = read_calibration(thresholds).recognizer
        if name not in DOWNLOADS:
            raise UncalibratedError(f"{thresholds} is for the recogniser '{name}'. Give that with --recognizer.")
        return name
    calibrated = {read_calibration(path).recognizer for path in _own_files()}
    if "facenet" in calibrated and DEFAULT_RECOGNIZER not in calibrated:
        log.warning(
            f"Your own thresholds for facenet are not used, since the default recogniser is {DEFAULT_RECOGNIZER}. "
            "Run `ftgan calibrate` again, or give --recognizer facenet."
        )
    return DEFAULT_RECOGNIZER


def _own_files() -> list[Path]:
    """The newest first."""
    return sorted(model_folder().glob("thresholds-*.json"), key=lambda path: -path.stat().st_mtime)


def find_calibration(
    recognizer: Recognizer, frontalizer: str, file: Path | None = None, refined: bool = False
) -> Calibration | None:
    """For these weights and the frontalizer of this digest: the one in `file`, or else the best on this machine."""
    wanted = recognizer.signature.fingerprint

    def for_these_weights(paths: Iterable[Path]) -> list[Calibration]:
        found = [one for one in map(read_calibration, paths) if same_fingerprint(one.fingerprint, wanted)]
        if file and found and found[0].refined != refined:
            raise UncalibratedError(f"{file} was made {'without' if refined else 'with'} --refine. Use it that way.")
        return [one for one in found if one.refined == refined]

    if file:
        return next(iter(for_these_weights([file])), None)
    own = for_these_weights(_own_files())
    if isinstance(recognizer, DeepFaceRecognizer):
        return choose(own, None if refined else recognizer.calibration, frontalizer)
    return choose(own, next(iter(for_these_weights(sorted(BUNDLED.glob("thresholds-*.json")))), None), frontalizer)


def choose(own: list[Calibration], supplied: Calibration | None, frontalizer: str) -> Calibration | None:
    """Among the user's `own`, newest first, and the one `supplied` with ftgan or with the recogniser.

    The user's comes first, since their people may be harder to tell apart. One that is partly outdated gives way only
    to one that holds wholly, and that is as strict wherever the user's still holds.
    """
    if not own:
        return supplied
    best = min(own, key=lambda one: (one.frontalizer != frontalizer, bool(one.outdated_poses(frontalizer))))
    outdated = best.outdated_poses(frontalizer)
    if outdated and supplied and not supplied.outdated_poses(frontalizer):
        return supplied if _as_strict(supplied, best, set(POSES) - outdated) else best
    return best


def _as_strict(one: Calibration, other: Calibration, poses: set[str]) -> bool:
    """At these poses, in a gallery of any size. Distances only compare between like inputs."""
    if any(one.frontalized_share[pose] != other.frontalized_share[pose] for pose in poses):
        return False
    pairs = ((one.pairs[name], other.pairs.get(name)) for name in pair_names(poses) if name in one.pairs)
    rates = [FALSE_ACCEPTS / size for size in _GALLERY_SIZES]
    return all(limit and all(pair.at(rate) <= limit.at(rate) for rate in rates) for pair, limit in pairs)
