"""`Frontalizer`: a photo in, frontal faces out."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from ftgan.errors import FtganError, NoFaceError, PoorFaceError
from ftgan.files.images import ImageSource, each_of, load_photo
from ftgan.files.video import Clip
from ftgan.pipeline.face import Face, PhotoResult
from ftgan.pipeline.options import (
    DEFAULT_GUIDE,
    NEAR_FRONTAL_DEGREES,
    Background,
    Faces,
    Framing,
    Method,
    background_colour,
    check_range,
    one_of,
    read_size,
)
from ftgan.pipeline.people.combine import Shortlist, View, rank_of, with_one_shape, worth_blending
from ftgan.pipeline.people.following import Person, people_in
from ftgan.pipeline.people.guides import IdentityGuide, load_guide
from ftgan.pipeline.people.identities import identities
from ftgan.pipeline.people.recurring import Appearance, RecurringPerson, appearances_in_photo
from ftgan.pipeline.rendering import Look, Renderer
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.pipeline.stages.paint import Painter
from ftgan.pipeline.stages.refine.refiner import Refiner
from ftgan.pipeline.stages.warp import warp
from ftgan.pipeline.workers import Workers
from ftgan.runtime.batches import batches
from recognition.interface import Recognizer

log = logging.getLogger(__name__)

NO_FACE, POOR, SOMEONE_ELSE = "no face was found", "its quality is too low", "it seems to show someone else"
# The person whom a folder is about is sought among this many of the most prominent in each of its files.
_MOST_FACES_OF_A_PHOTO, _MOST_PEOPLE_OF_A_CLIP = 12, 4
_PROFILE_DEGREES = 90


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
        size: int | tuple[int, int] | str | None = None,
        framing: str = "face",
        background: str = "photo",
        refine: bool = False,
        guide: str | os.PathLike[str] | None = None,
        min_quality: float = 0.0,
        min_yaw: float = NEAR_FRONTAL_DEGREES,
    ) -> None:
        self.method, self.faces = one_of(Method, method), one_of(Faces, faces)
        self.framing, self.background = one_of(Framing, framing), str(background).strip().lower()
        check_range("min_quality", min_quality, 1)
        check_range("min_yaw", min_yaw, _PROFILE_DEGREES)
        cut_out, sides = self.background != Background.photo, None if size is None else read_size(size)
        look = Look(self.method, self.framing, sides, cut_out, background_colour(background), float(min_yaw))
        _check_together(look, bool(model), refine, bool(guide))

        self.min_quality, self.locator = min_quality, Locator(device, keypoints)
        device = self.locator.device
        self.painter = Painter(model, device) if method == Method.gan else None
        self.refiner = Refiner(load_guide(guide or DEFAULT_GUIDE, device)) if refine else None
        self.identity_guide = IdentityGuide(device)
        if self.refiner:
            self.identity_guide.offer(self.refiner.guide)
        self._renderer = Renderer(look, self.locator, self.painter, self.refiner)
        self.frame, self.digest, self.people = self._renderer.frame, self._renderer.digest, self._renderer.people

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
        """The same for each of several photos, which is faster than one by one. The first bad one raises its error."""
        return list(Workers.on(self.locator.device).map_photos(self._faces_of_each, photos))

    def stream(self, photos: Iterable[ImageSource]) -> Iterator[PhotoResult]:
        """Each photo's faces or its error, in order and as they come. Only a few photos are held at a time."""
        results = Workers.on(self.locator.device).map_photos_or_errors(self._faces_of_each, photos)
        return (
            PhotoResult(index, [], result) if isinstance(result, FtganError) else PhotoResult(index, result)
            for index, result in enumerate(results)
        )

    def work_through(self, images: Sequence[Image.Image]) -> Iterator[tuple[int, Located, Face | None]]:
        """Each face in a batch of photos, after its photo's number. One under `min_quality` gets no picture."""
        found = self.locator.faces_of_each(images, self.faces == Faces.all)
        # The faces of one photo can only share its picture if they are rendered together.
        by_photo = (list(own) for _, own in groupby(found, key=lambda view: view[0]))
        for views in by_photo if self.framing == Framing.photo else batches(found, self.locator.batch_size):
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
        return people_in(clip, self.locator, self.identity_guide.get())

    def appearances_in(self, source: Image.Image | Clip) -> list[Appearance]:
        """Everyone in a photo from the largest down, or the most seen people of a video."""
        if isinstance(source, Clip):
            people = self.people_in(source)[:_MOST_PEOPLE_OF_A_CLIP]
            return [Appearance(one.group._replace(embeddings_sum=one.group.direction), one.views()) for one in people]
        faces = list(islice(self.locator.faces(source, every=True), _MOST_FACES_OF_A_PHOTO))
        return appearances_in_photo(self.identity_guide.get(), faces)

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
        return self._renderer(faces)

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
        best = worth_blending(Shortlist(views).views())
        faces = [view.face for view in best]
        if len(faces) > 1 and self.method != Method.align:
            faces = with_one_shape(faces)
        made = self._renderer.combined(faces, self._identity_of(views))
        return replace(made, source=best[0].source, time_s=best[0].time_s)

    def _identity_of(self, views: Sequence[View]) -> Tensor | None:
        """(1, d): what refining aims at."""
        if self.refiner is None:
            return None
        guide, known = self.refiner.guide, [view.identity for view in views if view.identity is not None]
        if guide is self.identity_guide.get() and len(known) == len(views):
            each = torch.from_numpy(np.stack(known)).to(guide.device)
        else:
            each = identities(guide, [view.face for view in views])
        return F.normalize(each.sum(0, keepdim=True))

    def _faces_of_each(self, photos: Sequence[Image.Image]) -> list[list[Face]]:
        faces: list[list[Face]] = [[] for _ in photos]
        for number, _, face in self.work_through(photos):
            faces[number] += [face] if face else []
        return faces


def _check_together(look: Look, has_model: bool, refine: bool, has_guide: bool) -> None:
    if has_model and look.method != Method.gan:
        raise FtganError(f"A model is only used by the gan method, not by {look.method}.")
    if refine and look.method == Method.align:
        raise FtganError("Refining changes only synthesized pictures, and the align method makes none.")
    if has_guide and not refine:
        raise FtganError("A guide is only used for refining. Add --refine.")
    if look.framing == Framing.photo and look.method != Method.gan:
        raise FtganError(f"Only the gan method can turn a head in its photo, and not {look.method}.")
    if look.framing == Framing.photo and look.size:
        raise FtganError("The framing photo keeps the photo's own size, so it takes no size.")
