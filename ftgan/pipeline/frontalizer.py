"""`Frontalizer`: a photo in, frontal faces out."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import constant, to_device
from ftgan.errors import FtganError, NoFaceError, PoorFaceError
from ftgan.files.images import ImageSource, each_of, load_photo
from ftgan.files.video import Clip
from ftgan.pipeline.combine import Shortlist, View, blend, rank_of, with_one_shape, worth_blending
from ftgan.pipeline.cutout import Cutter, on_plain
from ftgan.pipeline.face import Face
from ftgan.pipeline.following import Person, people_in
from ftgan.pipeline.guides import IdentityGuide, load_guide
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
from ftgan.pipeline.recurring import Appearance, RecurringPerson, appearances_in_photo
from ftgan.pipeline.refine import Refiner
from ftgan.pipeline.warp import align, warp
from ftgan.pipeline.workers import Workers
from ftgan.runtime.batches import batches
from recognition.interface import Recognizer

log = logging.getLogger(__name__)

# Counts the changes to the code that changed pictures. `scripts/pin_pictures.py` stores no new picture without one.
RENDERING = 3
NO_FACE, POOR, SOMEONE_ELSE = "no face was found", "its quality is too low", "it seems to show someone else"
# The person whom a folder is about is sought among this many of the most prominent in each of its files.
_MOST_FACES_OF_A_PHOTO, _MOST_PEOPLE_OF_A_CLIP = 12, 4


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
        self._identity_guide = IdentityGuide(device)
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
        """One front of the person who recurs in some photos, whoever else is in them.

        Raises NoFaceError if none has a face, and DifferentPeopleError if nobody is in more of them than the others.
        """
        face = self.combine_appearances(self.appearances_in(load_photo(photo)) for photo in each_of(photos))
        for number, reason in face.left_out.items():
            log.warning(f"Photo {number + 1} is left out: {reason}.")
        return face

    def video(self, path: str | os.PathLike[str]) -> list[Face]:
        """The most seen person of a video, or everyone from the most seen down. Each is made of their best frames."""
        return [face for _, face in self.work_through_video(Clip(Path(path))) if face]

    def work_through_video(self, clip: Clip) -> Iterator[tuple[View, Face | None]]:
        """Each of those people's best view, and their picture unless they are under `min_quality`."""
        for person in self.people_in(clip)[: None if self.faces == Faces.all else 1]:
            views = person.views()
            good = [view for view in views if self.keeps(view.face)]
            face = replace(self._combined(good), first_s=person.first_s, last_s=person.last_s) if good else None
            yield (good or views)[0], face

    def people_in(self, clip: Clip) -> list[Person]:
        return people_in(clip, self.locator, self._identity_guide.get())

    def appearances_in(self, source: Image.Image | Clip) -> list[Appearance]:
        """Everyone in a photo from the largest down, or the most seen people of a video."""
        if isinstance(source, Clip):
            people = self.people_in(source)[:_MOST_PEOPLE_OF_A_CLIP]
            return [Appearance(one.group._replace(embeddings_sum=one.group.direction), one.views()) for one in people]
        faces = list(islice(self.locator.faces(source, every=True), _MOST_FACES_OF_A_PHOTO))
        return appearances_in_photo(self._identity_guide.get(), faces)

    def combine_appearances(self, sources: Iterable[Sequence[Appearance]]) -> Face:
        """What `combine` does, given everyone in each photo or video."""
        recurring, has_a_face, good_enough = RecurringPerson(), [], set()
        for number, appearances in enumerate(sources):
            has_a_face.append(bool(appearances))
            for one in appearances:
                one.views = [view for view in one.views if self.keeps(view.face)]
            good_enough |= {one for one in appearances if one.views}
            recurring.add(number, appearances)
        if not any(has_a_face):
            raise NoFaceError("No face was found in any of the photos.")
        person = recurring.find()
        if not (views := sorted((view for one in person.values() for view in one.views), key=rank_of)):
            raise PoorFaceError("No face of that quality was found in any of the photos.")
        left_out = {
            number: POOR if number in person else SOMEONE_ELSE if found else NO_FACE
            for number, found in enumerate(has_a_face)
            if person.get(number) not in good_enough
        }
        return replace(self._combined(views), left_out=left_out)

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

    def _combined(self, views: Sequence[View]) -> Face:
        """From one person's views. Refining aims at them all, though only the best are blended."""
        best, target = worth_blending(Shortlist(views).views()), None
        faces = [view.face for view in best]
        if self.refiner:
            target = F.normalize(identities(self.refiner.guide, [view.face for view in views]).sum(0, keepdim=True))
        if len(faces) > 1 and self.method != Method.align:
            faces = with_one_shape(faces)
        (made,) = self._finished(faces[:1], self._blended(faces), target)
        return replace(made, source=best[0].source, time_s=best[0].time_s)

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
        parts = list(map(self._painted, self._few_at_a_time(faces)))
        together = replace(parts[0], pictures=torch.cat([part.pictures for part in parts]))
        return blend(together, faces, self._working_frame)

    def _finished(self, faces: Sequence[Located], painted: Painted, targets: Tensor | None = None) -> list[Face]:
        """Cut out, refined and reduced, as far as the options ask. `targets` stand in for the faces' identities."""
        frame, turned = self._working_frame, painted.synthesized.tolist()
        pictures = self._cutter(painted, frame) if self._cutter else painted.pictures
        if self.refiner and (some := [i for i, is_turned in enumerate(turned) if is_turned]):
            own = [faces[i] for i in some]
            targets = identities(self.refiner.guide, own) if targets is None else targets
            fronts = to_device(torch.stack([face.head.front for face in own]), pictures.device)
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
