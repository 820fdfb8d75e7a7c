"""What the page and the HTTP routes both do. Photos come as bytes, and are never written anywhere."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ftgan.commands.frontalize.sheet import before_picture
from ftgan.errors import FtganError, NoFaceError, UnreadableImageError
from ftgan.files.images import load_image
from ftgan.files.marks import encode_marked
from ftgan.matching.matcher import Matcher, Verification
from ftgan.matching.template import Template
from ftgan.models.generators.generator import Generator
from ftgan.models.recognizers.published import is_downloaded
from ftgan.models.storage.weights import load_model
from ftgan.pipeline.face import Face
from ftgan.pipeline.frontalizer import NO_FACE, Frontalizer
from ftgan.pipeline.options import (
    DEFAULT_GUIDE,
    DEFAULT_RECOGNIZER,
    NEAR_FRONTAL_DEGREES,
    Background,
    Faces,
    Format,
    Framing,
    Method,
    check_combining,
    check_format,
)

MOST_PHOTOS, MOST_PHOTO_MB, MOST_REQUEST_MB, MOST_PICTURES = 12, 30, 150, 48
# How long the page holds photos that nobody touches.
HELD_MINUTES = 15
_FRONTALIZERS_KEPT, _PAGE_SIZE_PX = 3, 320
# The longer side of a whole photo, as the page shows it.
_SHOWN_PHOTO_PX = 1200


class Upload(NamedTuple):
    name: str
    content: bytes

    def image(self) -> Image.Image:
        try:
            return load_image(self.content)
        except UnreadableImageError as error:
            raise UnreadableImageError(self.name, error.cause) from None


@dataclass(frozen=True)
class Options:
    """As in `ftgan frontalize`."""

    method: Method = Method.gan
    faces: Faces = Faces.largest
    size: str | None = None
    framing: Framing = Framing.face
    background: str = Background.photo.value
    format: Format = Format.png
    refine: bool = False
    combine: bool = False
    min_yaw: float = NEAR_FRONTAL_DEGREES


@dataclass(frozen=True)
class Result:
    name: str
    """The photo's."""
    before: Image.Image
    face: Face
    picture: bytes
    faces_in_photo: int
    """0 if they were not counted."""
    used: Sequence[str]
    """For a combined face, the photos that show the person."""


class JudgedFace(NamedTuple):
    name: str
    picture: Image.Image
    template: Template
    faces_in_photo: int


class _Found(NamedTuple):
    name: str
    photo: Image.Image
    face: Face
    faces_in_photo: int = 0
    used: Sequence[str] = ()


class Service:
    """It works on one request at a time, which bounds its memory."""

    def __init__(self, model: Path | None, device: str | None) -> None:
        self._model, self._device, self._busy = model, device, threading.Lock()
        self._frontalizer = lru_cache(_FRONTALIZERS_KEPT)(self._load_frontalizer)
        self._matcher = lru_cache(1)(lambda: Matcher(model=model, device=device))
        generator = load_model(Generator, model).network
        self.usual_size_px = _PAGE_SIZE_PX if generator.architecture.outlined else generator.frame.width_px

    def frontalize(
        self, uploads: Sequence[Upload], options: Options, count_faces: bool = False
    ) -> tuple[list[Result], list[str]]:
        """The pictures, and a message for each photo that gave none."""
        check_format(options.format, options.background)
        check_combining(options.combine, options.faces)
        with self._working(uploads, needed=DEFAULT_GUIDE if options.refine or options.combine else None):
            # The other options don't change which frontalizer it takes.
            frontalizer = self._frontalizer(replace(options, format=Format.png, combine=False))
            results, messages = list[Result](), list[str]()
            make = _combined if options.combine else partial(_one_by_one, count_faces=count_faces)
            for name, photo, face, faces_in_photo, used in make(frontalizer, uploads, messages):
                if len(results) == MOST_PICTURES:
                    return results, [*messages, f"Only the first {MOST_PICTURES} faces are shown."]
                picture = encode_marked(face.image, face.synthesized, f".{options.format}")
                whole = options.framing == Framing.photo
                before = _reduced(photo) if whole else before_picture(photo, face.box, side_px=_PAGE_SIZE_PX)
                results.append(Result(name, before, face, picture, faces_in_photo, used))
            return results, messages

    def verify(self, uploads: Sequence[Upload]) -> Verification:
        with self._comparing(uploads) as matcher:
            return matcher.verify(uploads[0].image(), uploads[1].image())

    def compare(self, uploads: Sequence[Upload]) -> tuple[Verification, list[JudgedFace]]:
        """The same, with the two faces that were judged."""
        with self._comparing(uploads) as matcher:
            faces = []
            for upload in uploads:
                template, count = matcher.largest_and_count(upload.name, photo := upload.image())
                picture = before_picture(photo, template.box, side_px=_PAGE_SIZE_PX)
                faces.append(JudgedFace(upload.name, picture, template, count))
            return matcher.compare(faces[0].template, faces[1].template), faces

    def embed(self, uploads: Sequence[Upload], faces: Faces) -> tuple[list[tuple[str, int, Template]], list[str]]:
        """Each face's photo, number and template; and a message for each photo that gave none."""
        embedded, messages = [], list[str]()
        with self._working(uploads, needed=DEFAULT_RECOGNIZER):
            for upload, photo in _readable(uploads, messages):
                templates = self._matcher().templates(photo, None if faces == Faces.all else 1)
                embedded += [(upload.name, number, template) for number, template in enumerate(templates)]
                if not templates:
                    messages.append(f"{upload.name}: {NO_FACE}")
        return embedded, messages

    @contextmanager
    def _comparing(self, uploads: Sequence[Upload]) -> Iterator[Matcher]:
        if len(uploads) != 2:
            raise FtganError("Give two photos to compare.")
        with self._working(uploads, needed=DEFAULT_RECOGNIZER):
            yield self._matcher()

    @contextmanager
    def _working(self, uploads: Sequence[Upload], needed: str | None) -> Iterator[None]:
        """`needed` names a recogniser whose weights the work takes."""
        _check_uploads(uploads)
        # The server contacts nobody, so it doesn't download them.
        if needed and not is_downloaded(needed):
            raise FtganError(f"This needs a recogniser's weights. Run once: ftgan models --download {needed}")
        with self._busy:
            yield

    def _load_frontalizer(self, options: Options) -> Frontalizer:
        return Frontalizer(
            options.method,
            self._model if options.method == Method.gan else None,
            options.faces,
            self._device,
            size=options.size,
            framing=options.framing,
            background=options.background,
            refine=options.refine,
            min_yaw=options.min_yaw,
        )


def _check_uploads(uploads: Sequence[Upload]) -> None:
    if len(uploads) > MOST_PHOTOS:
        raise FtganError(f"Give at most {MOST_PHOTOS} photos at a time. For more, use `ftgan frontalize`.")
    for name, content in uploads:
        if len(content) > MOST_PHOTO_MB * 2**20:
            raise FtganError(f"{name} is larger than {MOST_PHOTO_MB} MB.")


def _reduced(photo: Image.Image) -> Image.Image:
    scale = min(1, _SHOWN_PHOTO_PX / max(photo.size))
    return photo.resize((max(1, round(photo.width * scale)), max(1, round(photo.height * scale))))


def describe(face: Face) -> dict[str, Any]:
    figures = {name: round(getattr(face, name), 3) for name in ("yaw", "pitch", "roll", "quality")}
    return {"synthesized": face.synthesized, "box": face.box, **figures, "warnings": face.warnings}


def _readable(uploads: Sequence[Upload], messages: list[str]) -> Iterator[tuple[Upload, Image.Image]]:
    for upload in uploads:
        try:
            yield upload, upload.image()
        except UnreadableImageError as error:
            messages.append(str(error))


def _one_by_one(
    frontalizer: Frontalizer, uploads: Sequence[Upload], messages: list[str], count_faces: bool
) -> Iterator[_Found]:
    every = frontalizer.faces == Faces.all
    for upload, photo in _readable(uploads, messages):
        found = frontalizer.locator.faces(photo, every or count_faces)
        # One more than can be shown is enough to know that there are too many.
        chosen = list(islice(found, MOST_PICTURES + 1 if every else 1))
        count, faces = len(chosen) + sum(1 for _ in found), frontalizer.render(chosen)
        # The faces of a whole photo share one picture.
        for face in faces[:1] if frontalizer.framing == Framing.photo else faces:
            yield _Found(upload.name, photo, face, count if count_faces else 0)
        if not faces:
            messages.append(f"{upload.name}: {NO_FACE}")


def _combined(frontalizer: Frontalizer, uploads: Sequence[Upload], messages: list[str]) -> Iterator[_Found]:
    read: list[Upload] = []

    def photos() -> Iterator[Image.Image]:
        for upload, photo in _readable(uploads, messages):
            read.append(upload)
            yield photo

    try:
        face = frontalizer.combine_appearances(map(frontalizer.appearances_in, photos()))
    except NoFaceError as error:
        messages.append(str(error))
        return
    messages += [f"{read[number].name} is left out: {reason}" for number, reason in face.left_out.items()]
    used = [upload.name for number, upload in enumerate(read) if number not in face.left_out]
    yield _Found(read[face.source].name, read[face.source].image(), face, used=used)
