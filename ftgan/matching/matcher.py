"""`Matcher`: do two photos show one person?"""

import logging
import os
import shlex
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ftgan.errors import NoFaceError, UncalibratedError
from ftgan.files.embedding_cache import Arrays
from ftgan.files.images import ImageSource, load_image
from ftgan.matching.calibration import POSES, PosePair, pair_name, pose_of
from ftgan.matching.choosing import find_calibration
from ftgan.matching.embedder import Embedder, recognizer_digest
from ftgan.matching.recognizers import load_recognizer
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.locate import Located
from recognition.interface import Recognizer, metric_of

log = logging.getLogger(__name__)

# Smaller faces look alike to a recogniser, and the thresholds don't hold for them.
SMALLEST_FACE_PX = 48


@dataclass(frozen=True, eq=False)
class Template:
    """What is compared of one face."""

    embedding: np.ndarray
    yaw: float
    height_px: float
    synthesized: bool = False
    """Whether the picture is marked as ftgan's guess. Strangers' guesses look alike."""

    @property
    def pose(self) -> str:
        return pose_of(self.yaw)

    @property
    def too_small(self) -> bool:
        return self.height_px < SMALLEST_FACE_PX

    @property
    def refusal(self) -> str:
        """Why no match with this face can be trusted, or else empty."""
        if self.synthesized:
            return "A picture is marked as synthesized by ftgan, so it is no evidence. Use the photo it was made from."
        if self.too_small:
            return f"A face is under {SMALLEST_FACE_PX} pixels high, too small to tell people apart."
        return ""


def pack(template: Template) -> Arrays:
    """For galleries and datasets, which pass over synthesized pictures."""
    return {"embedding": template.embedding, "face": np.array([template.yaw, template.height_px])}


def unpack(arrays: Arrays) -> Template | None:
    """None for the empty arrays that stand for no face."""
    return Template(arrays["embedding"], *arrays["face"].tolist()) if arrays else None


@dataclass(frozen=True)
class Verification:
    match: bool
    distance: float
    threshold: float
    """A match is a distance below it. It is 0 where no match can be trusted, and `message` says why."""
    yaws: tuple[float, float]
    message: str = ""

    def __bool__(self) -> bool:
        return self.match

    def __str__(self) -> str:
        yaws = " and ".join(f"{round(yaw)}°" for yaw in self.yaws)
        figures = f"distance {self.distance:.3f}, threshold {self.threshold:.3f}, yaws {yaws}"
        return f"{'Same person' if self.match else 'No match'} ({figures}). {self.message}".strip()


class Matcher:
    """Loads the models once. `recognizer` is a name, a DeepFace model, `FILE.py:CLASS`, or a `Recognizer`."""

    def __init__(
        self,
        recognizer: str | os.PathLike[str] | Recognizer = "facenet",
        model: str | os.PathLike[str] | None = None,
        thresholds: str | os.PathLike[str] | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        frontalizer = Frontalizer(model=model, device=device)
        recognizer = os.fspath(recognizer) if isinstance(recognizer, os.PathLike) else recognizer
        loaded = load_recognizer(recognizer, frontalizer.locator.device) if isinstance(recognizer, str) else recognizer
        self.embedder, self.metric = Embedder(loaded, frontalizer), metric_of(loaded)
        name = recognizer if isinstance(recognizer, str) else f"FILE.py:{type(recognizer).__name__}"
        options = ["--recognizer", name, *(["--model", os.fspath(model)] if model else [])]
        remedy = f"To set them from photos of known people, run: ftgan calibrate DATA {shlex.join(options)}"
        found = find_calibration(loaded, frontalizer.digest, Path(thresholds) if thresholds else None)
        if found is None:
            problem = f"{thresholds} is for other weights" if thresholds else f"{loaded.name} has no thresholds"
            raise UncalibratedError(f"{problem}. {remedy}")
        self.calibration = found.holding_for(frontalizer.digest)
        self._outdated = [name for name in found.pairs if name not in self.calibration.pairs]
        if self._outdated:
            log.warning(
                "These poses never match, since their thresholds are for another frontalizer's pictures: "
                f"{', '.join(self._outdated)}. {remedy}"
            )
        self.digest = f"{recognizer_digest(loaded)} {frontalizer.digest} {found.frontalized_share}"
        """Changes when the templates would."""

    def verify(self, a: ImageSource, b: ImageSource) -> Verification:
        """Compare the largest face of each photo. Raises NoFaceError if either has none."""
        first, first_choice = self._largest(a, "the first picture")
        second, second_choice = self._largest(b, "the second picture")
        result = self.compare(first, second)
        return replace(result, message=" ".join(filter(None, (result.message, first_choice, second_choice))))

    def templates(self, photo: ImageSource, most: int | None = 1) -> list[Template]:
        """One for each face, from the largest down, up to `most`."""
        image = load_image(photo)
        faces = self.embedder.frontalizer.locator.faces(image, every=most != 1)
        return [self.template(image, face) for face in islice(faces, most)]

    def template(self, photo: Image.Image, face: Located) -> Template:
        share = self.calibration.frontalized_share[pose_of(face.pose.yaw)]
        parts = [(1 - share) * self.embedder.original(photo, face)] if share < 1 else []
        parts += [share * self.embedder.frontalized(face)] if share else []
        return Template(np.sum(parts, axis=0), face.pose.yaw, float(face.rectangle[3]), face.synthesized)

    def _pose_pair(self, a: str, b: str) -> PosePair | None:
        return self.calibration.pairs.get(pair_name(a, b))

    def threshold(self, a: Template, b: Template) -> float:
        pair = self._pose_pair(a.pose, b.pose)
        return pair.distance if pair and not (a.refusal or b.refusal) else 0.0

    def gallery_limits(self, probe: Template, gallery_size: int) -> list[float]:
        """The probe's threshold against a gallery face of each pose."""
        pairs = (self._pose_pair(probe.pose, pose) for pose in POSES)
        return [pair.among(gallery_size) if pair and not probe.refusal else 0.0 for pair in pairs]

    def compare(self, a: Template, b: Template) -> Verification:
        distance, threshold = float(self.metric(a.embedding[None], b.embedding[None])[0, 0]), self.threshold(a, b)
        pair, poses, message = self._pose_pair(a.pose, b.pose), pair_name(a.pose, b.pose), ""
        if a.refusal or b.refusal:
            message = a.refusal or b.refusal
        elif poses in self._outdated:
            message = f"The threshold for these poses ({poses}) is another frontalizer's. Run `ftgan calibrate`."
        elif pair is None:
            message = f"Too few people were calibrated at these poses ({poses}) to trust any match."
        elif distance >= threshold and pair.true_accepts is not None and pair.true_accepts < 0.9:
            message = f"They may still be one person: at {poses}, only {pair.true_accepts:.0%} of true pairs match."
        return Verification(distance < threshold, distance, threshold, (round(a.yaw, 1), round(b.yaw, 1)), message)

    def _largest(self, photo: ImageSource, otherwise: str) -> tuple[Template, str]:
        """The largest face and, if there are others, a sentence that says which it is."""
        name = os.fspath(photo) if isinstance(photo, str | os.PathLike) else otherwise
        image, locator = load_image(photo), self.embedder.frontalizer.locator
        (found,) = locator.detect([image], every=True)
        if not found:
            raise NoFaceError(f"No face found in {name}.")
        (face,) = locator.locate([image], found[:1])
        x, y, width, height = map(round, face.rectangle.tolist())
        choice = f"Of the {len(found)} faces in {name}, the largest was used: {width}×{height} at x={x}, y={y}."
        return self.template(image, face), choice if len(found) > 1 else ""
