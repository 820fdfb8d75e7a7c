"""A calibration: for one recogniser and frontalizer, what to embed at each pose, and each pair of poses' threshold."""

import bisect
import hashlib
import json
import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from ftgan.errors import ModelFileError
from ftgan.files.writing import replacing
from ftgan.models.downloads import model_folder
from ftgan.models.weights import BUNDLED
from recognition.interface import same_fingerprint
from recognition.thresholds import Threshold

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
POSES = ("frontal", "turned", "three-quarter", "profile")
# Where each pose gives way to the next, in degrees of estimated yaw. A full profile is estimated at about 77.
POSE_LIMITS = (15, 35, 58)
# The digests of the generators that earlier releases bundled.
EARLIER_GENERATORS = ("37917e7b8c532a26",)


def pose_of(yaw: float) -> str:
    return POSES[bisect.bisect(POSE_LIMITS, abs(yaw))]


def pair_name(a: str, b: str) -> str:
    return " / ".join(sorted((a, b), key=POSES.index))


@dataclass(frozen=True)
class PosePair(Threshold):
    people: int
    true_accepts: float | None
    """The share of same-person pairs under the threshold, in the calibration data."""


@dataclass(frozen=True)
class Calibration:
    recognizer: str
    frontalizer: str
    """The digest of the whole pipeline."""
    frontalized_share: dict[str, float]
    """For each pose: 0 embeds the original, 1 the frontalized face, and 0.5 averages the two."""
    pairs: dict[str, PosePair]
    """By `pair_name`. A pair that too few people showed is absent."""
    people: list[str]
    fingerprint: list[float]

    def fits(self, fingerprint: np.ndarray, frontalizer: str) -> bool:
        return self.frontalizer == frontalizer and same_fingerprint(np.array(self.fingerprint), fingerprint)

    def carried_over(self, bundled: str) -> "Calibration":
        """If it was made with an earlier bundled generator: what of it holds for the `bundled` pipeline."""
        stages, _, generator = self.frontalizer.rpartition("-")
        if self.frontalizer == bundled or generator not in EARLIER_GENERATORS or not bundled.startswith(stages):
            return self
        plain = [pose for pose in POSES if not self.frontalized_share[pose]]
        holding = {pair_name(a, b) for a in plain for b in plain}
        return replace(self, frontalizer=bundled, pairs={name: self.pairs[name] for name in holding & {*self.pairs}})

    @property
    def default_path(self) -> Path:
        digest = hashlib.sha256(f"{self.frontalizer} {np.round(self.fingerprint, 2)}".encode()).hexdigest()[:12]
        return model_folder() / f"thresholds-{digest}.json"

    def save(self, path: Path) -> None:
        with replacing(path) as partial:
            partial.write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1) + "\n")

    def __str__(self) -> str:
        inputs = {0.0: "original", 0.5: "average of original and frontalized", 1.0: "frontalized"}
        lines = [f"{pose}: {inputs[share]}" for pose, share in self.frontalized_share.items()]
        for name in (pair_name(a, b) for i, a in enumerate(POSES) for b in POSES[i:]):
            if pair := self.pairs.get(name):
                accepts = "" if pair.true_accepts is None else f", accepts {pair.true_accepts:.0%} of true pairs"
                lines.append(f"{name}: threshold {pair.distance:.3f} from {pair.people} people{accepts}")
            else:
                lines.append(f"{name}: too few people, so it never matches")
        return "\n".join(lines)


def read_calibration(path: Path) -> Calibration:
    try:
        values = json.loads(path.read_bytes())
        if values.pop("format_version") > FORMAT_VERSION:
            raise ModelFileError(f"{path} is from a newer version of ftgan. Upgrade ftgan to read it.")
        return Calibration(**values | {"pairs": {name: PosePair(**pair) for name, pair in values["pairs"].items()}})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ModelFileError(f"{path} is damaged, or was not written by `ftgan calibrate`.") from None


def find_calibration(fingerprint: np.ndarray, frontalizer: str, bundled: bool, file: Path | None) -> Calibration | None:
    """The one in `file`, or else the user's newest for these weights, or else the bundled one, if it fits.

    `bundled` says that the frontalizer has the bundled generator.
    """
    own = sorted(model_folder().glob("thresholds-*.json"), key=lambda path: -path.stat().st_mtime)
    for path in [file] if file else [*own, *sorted(BUNDLED.glob("thresholds-*.json"))]:
        stored = read_calibration(path)
        found = stored.carried_over(frontalizer) if bundled else stored
        if found.fits(fingerprint, frontalizer):
            if lost := ", ".join(sorted(stored.pairs.keys() - found.pairs.keys())):
                log.warning(
                    f"{path} is for an earlier generator. Until `ftgan calibrate` runs again, no match for: {lost}."
                )
            return found
    return None
