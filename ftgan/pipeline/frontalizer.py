"""`Frontalizer`: a photo in, frontal faces out."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import constant
from ftgan.errors import FtganError, NoFaceError
from ftgan.files.images import ImageSource, each_of, load_photo
from ftgan.pipeline.combine import Shortlist, View, blend, of_one_person, with_one_shape, worth_blending
from ftgan.pipeline.cutout import Cutter, on_plain
from ftgan.pipeline.face import Face
from ftgan.pipeline.guides import load_guide
from ftgan.pipeline.identities import identities
from ftgan.pipeline.locate import Located, Locator
from ftgan.pipeline.options import (
    DEFAULT_GUIDE,
    LARGEST_SIZE_PX,
    SMALLEST_SIZE_PX,
    Background,
    Faces,
    Framing,
    Method,
    one_of,
)
from ftgan.pipeline.paint import Painted, Painter
from ftgan.pipeline.refine import Refiner
from ftgan.pipeline.warp import align, warp
from ftgan.pipeline.workers import Workers
from ftgan.runtime.batches import batches
from recognition.interface import Recognizer

log = logging.getLogger(__name__)

# Counts the changes to the code that changed pictures. `scripts/pin_pictures.py` stores no new picture without one.
RENDERING = 3
NO_FACE, POOR, SOMEONE_ELSE = "no face was found", "its quality is too low", "it seems to show someone else"


class Frontalizer:
    """Loads the models once. Call it on a photo. The options are those of `ftgan frontalize`."""

    def __init__(
        self,
        method: str = "gan",
        model: str | os.PathLike[str] | None = None,
        faces: str = "largest",
        device: str | torch.device | None = None,
        keypoints: str | os.PathLike[str] | None = None,
        *,
        size: int | None = None,
        framing: str = "face",
        background: str = "photo",
        refine: bool = False,
        guide: str | os.PathLike[str] | None = None,
        min_quality: float = 0.0,
    ) -> None:
        self.method, self.faces = one_of(Method, method), one_of(Faces, faces)
        self.framing, self.background = one_of(Framing, framing), one_of(Background, background)
        _check(self.method, model, size, refine, min_quality)
        if guide and not refine:
            raise FtganError("A guide is only used for refining. Add --refine.")
        self.min_quality, self.locator = min_quality, Locator(device, keypoints)
        device = self.locator.device
        self.painter = Painter(model, device) if method == Method.gan else None
        self.refiner = Refiner(load_guide(guide or DEFAULT_GUIDE, device)) if refine else None
        self._cutter = None if background == Background.photo else Cutter(device)
        own = self.painter.frame if self.painter else PORTRAIT
        self.frame, self._working_frame = self._frames(own, int(size or own.width_px))
        """The pictures' frame, and that in which they are made."""

        stages = [stage for stage in (self.locator, self.painter, self._cutter) if stage]
        parts = [method, *(stage.digest for stage in stages)]
        if self.frame != own or self._cutter:
            parts += [str(self.frame.width_px), framing, background]
        if self.refiner:
            parts += ["refined", self.refiner.guide.weights_digest]
        self.digest = f"{'-'.join(parts)}+{RENDERING}"
        """Changes when the pictures would."""
        self.people = frozenset().union(*(stage.people for stage in stages))
        """Everyone that any stage was trained on."""

    def was_shaped_by(self, recognizer: Recognizer) -> bool:
        """Whether the recogniser guides the pictures, or was in the generator's loss. It then can't judge them."""
        shaping = list(self.painter.loss_recognizers) if self.painter else []
        if self.refiner:
            shaping.append(self.refiner.guide.signature)
        return any(map(recognizer.signature.matches, shaping))

    def __call__(self, photo: ImageSource, boxes: ArrayLike | None = None) -> list[Face]:
        """The largest face, or all from the largest down. Empty if there is none.

        Given `boxes`, each x, y, width and height, nothing is detected and there is a face for each.
        """
        return self.batch([photo])[0] if boxes is None else self.render(filter(self.keeps, self.locator(photo, boxes)))

    def batch(self, photos: Iterable[ImageSource]) -> list[list[Face]]:
        """The same for each of several photos, which is faster than one by one. Only a few are held at a time."""
        return list(Workers.on(self.locator.device).map_photos(self._faces_of_each, photos))

    def work_through(self, images: Sequence[Image.Image]) -> Iterator[tuple[int, Located, Face | None]]:
        """Each face in a batch of photos, after its photo's number. One under `min_quality` gets no picture."""
        for views in batches(self.locator.faces_of_each(images, self.faces == Faces.all), self.locator.batch_size):
            made = iter(self.render(face for _, face in views if self.keeps(face)))
            yield from ((number, face, next(made) if self.keeps(face) else None) for number, face in views)

    def keeps(self, face: Located) -> bool:
        return face.quality.score >= self.min_quality

    def combine(self, photos: Iterable[ImageSource]) -> Face:
        """One front from the largest face of each of a person's photos. Raises NoFaceError if none has one."""
        images = batches(map(load_photo, each_of(photos)), self.locator.batch_size)
        face = self.combine_located(face for few in images for face in self.locator.largest_of_each(few))
        for number, reason in face.left_out.items():
            log.warning(f"Photo {number + 1} is left out: {reason}.")
        return face

    def combine_located(self, faces: Iterable[Located | None]) -> Face:
        """The same, from the face of each photo that has one."""
        shortlist, left_out, embeddings = Shortlist(), {}, {}
        for number, face in enumerate(faces):
            if face is None or not self.keeps(face):
                left_out[number] = POOR if face else NO_FACE
                continue
            shortlist.offer(View(number, face))
            if self.refiner:
                embeddings[number] = identities(self.refiner.guide, [face])[0]
        if not (views := shortlist.views()):
            raise NoFaceError(f"No face{' of that quality' * bool(self.min_quality)} was found in any of the photos.")
        identity = None
        if embeddings:
            numbers, seen = list(embeddings), torch.stack(list(embeddings.values()))
            same = of_one_person(seen, [numbers.index(view.number) for view in views])
            left_out |= {number: SOMEONE_ELSE for number, own in zip(numbers, same.tolist(), strict=True) if not own}
            views = [view for view in views if view.number not in left_out]
            identity = F.normalize(seen[same].sum(0, keepdim=True))
        views = worth_blending(views)
        (made,) = self._finished([views[0].face], self._blended([view.face for view in views]), identity)
        return replace(made, source=views[0].number, left_out=dict(sorted(left_out.items())))

    def render(self, faces: Iterable[Located]) -> list[Face]:
        """The pictures of faces that are located already."""
        return [face for few in self._few_at_a_time(faces) for face in self._finished(few, self._painted(few))]

    def generator_inputs(self, photo: ImageSource) -> dict[str, np.ndarray]:
        """What an exported generator takes, by name, with a row for each face."""
        faces = list(self.locator.faces(load_photo(photo), self.faces == Faces.all))
        if not faces:
            raise NoFaceError("No face found in the picture.")
        painter = self.painter or Painter(device=self.locator.device)
        views = painter.inputs(warp(faces, painter.frame))
        return {name: value.cpu().contiguous().numpy() for name, value in views._asdict().items()}

    def _faces_of_each(self, photos: Sequence[Image.Image]) -> list[list[Face]]:
        faces: list[list[Face]] = [[] for _ in photos]
        for number, _, face in self.work_through(photos):
            faces[number] += [face] if face else []
        return faces

    def _frames(self, own: Frame, size: int) -> tuple[Frame, Frame]:
        """A small picture is reduced from one at the generator's own scale, and a large one is made at its size."""
        framed = own.with_whole_head() if self.framing == Framing.head else own
        if self.painter and not self.painter.outlined and (framed != own or size > own.width_px):
            raise FtganError(
                f"This model has no outline, so it paints only the face, at {own.width_px} px or less. "
                "To give it one, train it further: ftgan train frontalizer DATA --init MODEL"
            )
        return framed.resized(size), framed.resized(max(size, framed.width_px))

    def _few_at_a_time(self, faces: Iterable[Located]) -> Iterator[list[Located]]:
        larger = (self._working_frame.width_px / PORTRAIT.width_px) ** 2
        return batches(faces, max(1, round(self.locator.batch_size / larger)))

    def _painted(self, faces: Sequence[Located]) -> Painted:
        with self.locator.stopwatch("warp"):
            if self.method == Method.align:
                pictures = align(faces, self._working_frame)
                return Painted(pictures, pictures.new_zeros(len(faces), dtype=torch.bool))
            warped = warp(faces, self._working_frame)
            if self.painter is None:
                return Painted(warped.pictures(), warped.turned)
        with self.locator.stopwatch("generate"):
            return self.painter(warped)

    def _blended(self, faces: Sequence[Located]) -> Painted:
        if len(faces) == 1 or self.method == Method.align:
            return self._painted(faces[:1])
        parts = list(map(self._painted, self._few_at_a_time(with_one_shape(faces))))
        together = replace(parts[0], pictures=torch.cat([part.pictures for part in parts]))
        return blend(together, faces, self._working_frame)

    def _finished(self, faces: Sequence[Located], painted: Painted, targets: Tensor | None = None) -> list[Face]:
        """Cut out, refined and reduced, as far as the options ask. `targets` stand in for the faces' identities."""
        frame, turned = self._working_frame, painted.synthesized.tolist()
        pictures = self._cutter(painted, frame) if self._cutter else painted.pictures
        if self.refiner and (some := [i for i, is_turned in enumerate(turned) if is_turned]):
            own = [faces[i] for i in some]
            targets = identities(self.refiner.guide, own) if targets is None else targets
            fronts = torch.stack([face.head.front for face in own]).to(pictures.device, non_blocking=True)
            yaws = constant([face.yaw for face in own], pictures.device)
            pictures[some] = self.refiner(pictures[some], frame, fronts, targets, yaws)
        if self.background == Background.plain:
            pictures = on_plain(pictures)
        if frame != self.frame:
            pictures = F.interpolate(pictures, self.frame.size, mode="bicubic", antialias=True)
        return list(map(Face.of, faces, pictures.cpu(), turned))


def _check(method: Method, model: object, size: object, refine: bool, min_quality: object) -> None:
    if model and method != Method.gan:
        raise FtganError(f"A model is only used by the gan method, not by {method}.")
    if refine and method == Method.align:
        raise FtganError("Refining changes only synthesized pictures, and the align method makes none.")
    if size is not None and not (isinstance(size, int | np.integer) and SMALLEST_SIZE_PX <= size <= LARGEST_SIZE_PX):
        raise FtganError(f"size must be a whole number from {SMALLEST_SIZE_PX} to {LARGEST_SIZE_PX}, not {size!r}.")
    if not (isinstance(min_quality, int | float | np.floating) and 0 <= min_quality <= 1):
        raise FtganError(f"min_quality must be from 0 to 1, not {min_quality!r}.")
