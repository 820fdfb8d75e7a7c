"""`Matcher`: do two photos show one person?"""

import logging
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, starmap
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ftgan.errors import FtganError, NoFaceError, UncalibratedError, UnreadableImageError
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.files.images import ImageSource, load_photo
from ftgan.files.video import Clip
from ftgan.matching.calibration import POSES, PosePair, pair_name
from ftgan.matching.choosing import default_recognizer, find_calibration
from ftgan.matching.embedder import Embedder
from ftgan.matching.gallery import Gallery
from ftgan.matching.recognizers import RecognizerChoice
from ftgan.matching.template import Template
from ftgan.matching.verification import Verification
from ftgan.pipeline.describing import describe_photos
from ftgan.pipeline.options import Faces, one_of
from ftgan.pipeline.stages.locate.located import Located
from ftgan.runtime.batches import batches
from recognition.fingerprint import same_fingerprint
from recognition.thresholds import FALSE_ACCEPTS

log = logging.getLogger(__name__)

# The threshold tightens as the image degrades: by this share, between these severities.
_DEGRADATION, _TIGHTENING = (0.35, 1.0), 0.16


class Matcher:
    """Loads the models once. `recognizer` is what `--recognizer` takes, or an object of your own class.

    Without one, it is the one that `thresholds` names, or else MobileFaceNet.
    """

    def __init__(
        self,
        recognizer: RecognizerChoice | None = None,
        model: str | os.PathLike[str] | None = None,
        thresholds: str | os.PathLike[str] | None = None,
        device: str | torch.device | None = None,
        *,
        refine: bool = False,
        guide: str | os.PathLike[str] | None = None,
        false_accepts: float = FALSE_ACCEPTS,
    ) -> None:
        thresholds = Path(thresholds) if thresholds else None
        recognizer = default_recognizer(thresholds) if recognizer is None else recognizer
        self.embedder = Embedder.load(recognizer, model, device, refine, guide)
        loaded, frontalizer = self.embedder.recognizer, self.embedder.frontalizer
        self.false_accepts = false_accepts
        remedy = _how_to_calibrate(recognizer, model, refine, guide)
        found = find_calibration(loaded, frontalizer.digest, thresholds, refine)
        if found is None:
            problem = f"{thresholds} is for other weights" if thresholds else f"{loaded.name} has no thresholds"
            raise UncalibratedError(f"{problem}. {remedy}")
        found.check_supports(false_accepts)
        self.calibration = found.holding_for(frontalizer.digest)
        self._outdated = [name for name in found.pairs if name not in self.calibration.pairs]
        if self._outdated:
            log.warning(
                "These poses never match, since their thresholds are for another frontalizer's pictures: "
                f"{', '.join(self._outdated)}. {remedy}"
            )
        pictures = frontalizer.digest if any(found.frontalized_share.values()) else frontalizer.locator.digest
        self.digest = f"{self.embedder.digest} {pictures} {found.frontalized_share}"
        """Changes when the templates would."""

    def verify(self, a: ImageSource, b: ImageSource) -> Verification:
        """Compare the largest face of each photo. Raises NoFaceError if either has none."""
        names = _name(a, "the first picture"), _name(b, "the second picture")
        named = zip(names, (load_photo(a), load_photo(b)), strict=True)
        side_by_side = replace(self.embedder.workers, batch_size=1)
        first, second = side_by_side.map(partial(starmap, self.largest_and_count), named, pixels=lambda _: 0)
        result = self.compare(first[0], second[0])
        choices = [_which_face(name, *own) for name, own in zip(names, (first, second), strict=True) if own[1] > 1]
        return replace(result, message=" ".join([result.message, *choices]).strip())

    def embed(self, photo: ImageSource) -> Template:
        """The largest face, for `compare`. Raises NoFaceError if there is none."""
        if templates := self.templates(photo):
            return templates[0]
        raise _no_face(_name(photo, "the picture"))

    def embed_many(self, photos: Iterable[ImageSource], faces: str = "largest") -> Iterator[list[Template]]:
        """For each photo in turn, its largest face or all from the largest down. Only a few are held at a time."""
        locator, every = self.embedder.frontalizer.locator, one_of(Faces, faces) == Faces.all
        return self.embedder.workers.map_photos(
            partial(describe_photos, locator, describe=self.templates_of, every=every), photos
        )

    def embed_video(self, path: str | os.PathLike[str]) -> list[Template]:
        """One for each person of a video, from the most seen down, with their `first_s` and `last_s`."""
        return self.embedder.describe_video(Clip(Path(path)), self.templates_of)

    def gallery(self, folder: str | os.PathLike[str]) -> Gallery:
        """Enrol a folder of known people: a folder for each, or a file named after each."""
        return Gallery(self, Path(folder))

    def templates(self, photo: ImageSource, most: int | None = 1) -> list[Template]:
        """One for each face, from the largest down, up to `most`."""
        locator = self.embedder.frontalizer.locator
        faces = islice(locator.faces(load_photo(photo), every=most != 1), most)
        return [template for few in batches(faces, locator.batch_size) for template in self.templates_of(few)]

    def templates_of(self, faces: Sequence[Located]) -> list[Template]:
        return self.embedder.templates(faces, [self.calibration.share_at(face.yaw) for face in faces])

    def describe_files(
        self, paths: Iterable[Path], cache: EmbeddingCache
    ) -> Iterator[Template | UnreadableImageError | None]:
        """The largest face of each file, if it has one, through a cache. No file may be marked as synthesized."""
        return self.embedder.describe_files(paths, self.templates_of, cache, self.digest)

    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(n, m), between embeddings (n, d) and (m, d)."""
        return self.embedder.recognizer.distances(a, b)

    def _pose_pair(self, a: str, b: str) -> PosePair | None:
        return self.calibration.pairs.get(pair_name(a, b))

    def threshold(self, a: Template, b: Template) -> float:
        pair = self._pose_pair(a.pose, b.pose)
        if pair is None or a.refusal or b.refusal:
            return 0.0
        return pair.at(self.false_accepts) * _tightening(min(a.degradation, b.degradation))

    def gallery_limits(self, probe: Template, gallery_size: int) -> list[float]:
        """The probe's threshold against a gallery face of each pose, which may be as degraded as the probe."""
        pairs = (self._pose_pair(probe.pose, pose) for pose in POSES)
        share = 0 if probe.refusal else _tightening(probe.degradation)
        return [share * pair.at(self.false_accepts / gallery_size) if pair else 0.0 for pair in pairs]

    def check_comparable(self, template: Template) -> None:
        """A template may have been stored long ago, and its numbers mean nothing to another recogniser."""
        made, wanted = template.origin, self.embedder.origin(self.calibration.share_at(template.yaw))
        if not made.recognizer:
            # Version 0.4.0 named none, and had no recogniser that reads keypoints.
            recognizer = self.embedder.recognizer
            if recognizer.reads_keypoints or len(template.embedding) != len(recognizer.signature.fingerprint):
                raise FtganError(
                    f"This template names no recogniser, so it is not {wanted.recognizer}'s. Use the Matcher that made "
                    'it, such as Matcher("facenet"), or embed its photo again.'
                )
        elif not same_fingerprint(made.weights, wanted.weights):
            maker = made.recognizer if made.recognizer != wanted.recognizer else f"other weights of {made.recognizer}"
            raise FtganError(
                f"This template is from {maker}, and this matcher uses {wanted.recognizer}. Embed its photo again."
            )
        elif (made.frontalized_share, made.frontalizer) != (wanted.frontalized_share, wanted.frontalizer):
            raise FtganError(
                f"This matcher frontalizes a {template.pose} face otherwise than the one that made this template. "
                "Embed its photo again."
            )

    def compare(self, a: Template, b: Template) -> Verification:
        self.check_comparable(a)
        self.check_comparable(b)
        distance, threshold = float(self.distances(a.embedding[None], b.embedding[None])[0, 0]), self.threshold(a, b)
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

    def largest_and_count(self, name: str, photo: Image.Image) -> tuple[Template, int]:
        """The largest face, and how many there are. `name` is for the error if there is none."""
        faces = self.embedder.frontalizer.locator.faces(photo, every=True)
        if (face := next(faces, None)) is None:
            raise _no_face(name)
        return self.templates_of([face])[0], 1 + sum(1 for _ in faces)


def _which_face(name: str, largest: Template, count: int) -> str:
    x, y, width, height = largest.box
    return f"Of the {count} faces in {name}, the largest was used: {width}×{height} at x={x}, y={y}."


def _how_to_calibrate(
    recognizer: RecognizerChoice,
    model: str | os.PathLike[str] | None,
    refine: bool,
    guide: str | os.PathLike[str] | None,
) -> str:
    if isinstance(recognizer, str | os.PathLike):
        options = ["--recognizer", os.fspath(recognizer)]
    else:
        options = ["--recognizer", f"FILE.py:{type(recognizer).__name__}"]
    if model:
        options += ["--model", os.fspath(model)]
    if refine:
        options += ["--refine"]
    if guide:
        options += ["--guide", os.fspath(guide)]
    return f"To set them from photos of known people, run: ftgan calibrate DATA {shlex.join(options)}"


def _name(photo: ImageSource, otherwise: str) -> str:
    return os.fspath(photo) if isinstance(photo, str | os.PathLike) else otherwise


def _no_face(name: str) -> NoFaceError:
    return NoFaceError(f"No face found in {name}.")


def _tightening(degradation: float) -> float:
    start, end = _DEGRADATION
    return 1 - _TIGHTENING * max(0, degradation - start) / (end - start)
