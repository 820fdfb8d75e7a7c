"""A calibration: for one recogniser, what to embed at each pose, and each pair of poses' threshold."""

import bisect
import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from ftgan.errors import FtganError, ModelFileError
from ftgan.files.writing import replacing
from ftgan.models.storage.downloads import model_folder
from recognition.thresholds import FALSE_ACCEPTS, Threshold

FORMAT_VERSION = 2
POSES = ("frontal", "turned", "three-quarter", "profile")
# Where each pose gives way to the next, in degrees of estimated yaw. A full profile is estimated at about 77.
POSE_LIMITS = (15, 35, 58)


def pose_of(yaw: float) -> str:
    return POSES[bisect.bisect(POSE_LIMITS, abs(yaw))]


def pair_name(a: str, b: str) -> str:
    return " / ".join(sorted((a, b), key=POSES.index))


def pair_names(poses: Collection[str]) -> list[str]:
    """Of every pair of these poses."""
    return [pair_name(a, b) for a, b in combinations_with_replacement(sorted(poses, key=POSES.index), 2)]


@dataclass(frozen=True, kw_only=True)
class PosePair(Threshold):
    people: int
    true_accepts: float | None
    """The share of same-person pairs under the threshold, in the calibration data."""


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The defaults suit one that a trained recogniser carries in its own file, and that embeds only originals."""

    recognizer: str = ""
    frontalizer: str = ""
    """The digest of the pipeline whose pictures it was made with."""
    frontalized_share: dict[str, float] = field(default_factory=lambda: dict.fromkeys(POSES, 0.0))
    """For each pose: 0 embeds the original, 1 the frontalized face, and 0.5 averages the two."""
    pairs: dict[str, PosePair]
    """By `pair_name`. A pair that too few people showed is absent."""
    people: list[str]
    fingerprint: list[float] = field(default_factory=list)
    refined: bool = False
    """Whether its frontalized faces were."""
    guide: str = ""
    """The name of the recogniser that guided that. Files from version 0.4.0 name none, and had FaceNet."""

    def share_at(self, yaw: float) -> float:
        return self.frontalized_share[pose_of(yaw)]

    def check_supports(self, false_accepts: float) -> None:
        """A rate must lie within those at which strangers were counted."""
        rates = [FALSE_ACCEPTS, *(rate for pair in self.pairs.values() for rate, _ in pair.tail)]
        if not min(rates) <= false_accepts <= max(rates):
            supported = f"from {min(rates):g} to {max(rates):g}" if len(set(rates)) > 1 else f"only {FALSE_ACCEPTS}"
            raise FtganError(
                f"These thresholds support false accepts of {supported}, not {false_accepts:g}. "
                "For more, run `ftgan calibrate` on more people."
            )

    def outdated_poses(self, frontalizer: str) -> set[str]:
        """The poses at which it was made with other pictures than the frontalizer of this digest makes."""
        if self.frontalizer == frontalizer:
            return set()
        return {pose for pose, share in self.frontalized_share.items() if share}

    def holding_for(self, frontalizer: str) -> "Calibration":
        """Without the thresholds of the outdated poses."""
        holding = pair_names(set(POSES) - self.outdated_poses(frontalizer))
        return replace(self, pairs={name: pair for name, pair in self.pairs.items() if name in holding})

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
        for name in pair_names(POSES):
            if pair := self.pairs.get(name):
                accepts = "" if pair.true_accepts is None else f", accepts {pair.true_accepts:.0%} of true pairs"
                lines.append(f"{name}: threshold {pair.distance:.3f} from {pair.people} people{accepts}")
            else:
                lines.append(f"{name}: too few people, so it never matches")
        return "\n".join(lines)


def parse_calibration(values: object, source: Path) -> Calibration:
    """From JSON's values, in a thresholds file or in a trained recogniser's."""
    try:
        calibration = TypeAdapter(Calibration).validate_python(values)
    except ValidationError:
        raise _damaged(source) from None
    if calibration.frontalized_share.keys() != set(POSES):
        raise _damaged(source)
    return calibration


def read_calibration(path: Path) -> Calibration:
    try:
        values = json.loads(path.read_bytes())
        if values["format_version"] > FORMAT_VERSION:
            raise ModelFileError(f"{path} is from a newer version of ftgan. Upgrade ftgan to read it.")
    except (ValueError, KeyError, TypeError):
        raise _damaged(path) from None
    return parse_calibration(values, path)


def _damaged(path: Path) -> ModelFileError:
    return ModelFileError(f"{path} is damaged, or was not written by `ftgan calibrate`.")
