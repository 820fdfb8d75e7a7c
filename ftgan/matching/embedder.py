"""Embedding a face both as it is and frontalized."""

import copy
import hashlib
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import box_convert, box_iou

from alignment.geometry.canvas import to_picture
from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.embedding_cache import Arrays, EmbeddingCache
from ftgan.files.video import Clip
from ftgan.matching.recognizers import RecognizerChoice, load_recognizer
from ftgan.matching.template import FORMAT_VERSION, Origin, Template, pack, unpack
from ftgan.models.graphs.recipe import Quantization, Recipe
from ftgan.models.graphs.runner import Runner, load_graphs
from ftgan.models.graphs.sample_photos import sample_photos
from ftgan.pipeline.describing import describe_largest
from ftgan.pipeline.face import Face
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.people.identities import identities
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.quality import Fault
from ftgan.pipeline.stages.warp import levelled
from ftgan.pipeline.workers import Workers
from ftgan.runtime.devices import choose_device, float32_only
from recognition.interface import FaceView, Guide, Recognizer

# Recognisers' own detectors take too much time and memory on more, so they get the face's surroundings only.
WHOLE_PHOTO_PIXELS = 2_100_000
# Between where the detectors put the face of a PORTRAIT.
_PORTRAIT_FACE = (30.0, 34.0, 100.0, 106.0)
# Its own detection must overlap ftgan's by this much to be of the same face.
_SAME_FACE_OVERLAP = 0.3
# Recognisers are used to less roll than this, so beyond it they get the face levelled.
_MOST_ROLL_DEGREES = 30
# Nearer the front, a face is recognised well enough without the time that its mirror image takes.
_MIRRORED_FROM_DEGREES = 35
_INT8 = Recipe(int8=Quantization(tolerance=0.15))


def recognizer_digest(recognizer: Recognizer) -> str:
    """Names the recogniser in caches, which may be strict: a miss only costs time."""
    digest = hashlib.sha256(np.round(recognizer.signature.fingerprint, 3).tobytes()).hexdigest()[:16]
    arithmetic = "float32" if float32_only() else "fastest"
    return f"{version('ftgan')} {FORMAT_VERSION} {recognizer.name} {digest}{recognizer.source_digest} {arithmetic}"


class Embedder:
    def __init__(self, recognizer: Recognizer, frontalizer: Frontalizer) -> None:
        self.recognizer, self.frontalizer = recognizer, frontalizer
        self.digest = recognizer_digest(recognizer)
        frontalizer.identity_guide.offer(recognizer)
        guide = recognizer.as_guide()
        self._quickest = self._in_int8(guide) if guide and guide.tolerates_int8 else recognizer

    @staticmethod
    def load(
        recognizer: RecognizerChoice,
        model: str | os.PathLike[str] | None = None,
        device: str | torch.device | None = None,
        refine: bool = False,
        guide: str | os.PathLike[str] | None = None,
    ) -> "Embedder":
        device = choose_device(device)
        loaded = load_recognizer(recognizer, device)
        frontalizer = Frontalizer(model=model, device=device, refine=refine, guide=guide)
        if frontalizer.refiner and frontalizer.refiner.guide.signature.matches(loaded.signature):
            raise FtganError(
                f"Refining is for other recognisers, such as dlib or facenet. {loaded.name} guides it, and reads the "
                "photo itself better."
            )
        return Embedder(loaded, frontalizer)

    @property
    def workers(self) -> Workers:
        workers = Workers.on(self.frontalizer.locator.device)
        return workers if self.recognizer.thread_safe else replace(workers, count=1)

    def origin(self, frontalized_share: float) -> Origin:
        pictures = self.frontalizer.digest if frontalized_share else ""
        return Origin(self.recognizer.name, self.recognizer.signature.short_fingerprint, frontalized_share, pictures)

    def templates(self, faces: Sequence[Located], frontalized_shares: Sequence[float]) -> list[Template]:
        shared = list(zip(faces, frontalized_shares, strict=True))
        originals = iter(self.originals([face for face, share in shared if share < 1]))
        fronts = iter(self.frontalized([face for face, share in shared if share]))
        templates = []
        for face, share in shared:
            parts = [(1 - share) * next(originals)] if share < 1 else []
            parts += [share * next(fronts)] if share else []
            templates.append(self._template(face, np.sum(parts, axis=0), share))
        return templates

    def describe_files(
        self,
        paths: Iterable[Path],
        templates_of: Callable[[Sequence[Located]], Sequence[Template]],
        cache: EmbeddingCache,
        recipe: str,
    ) -> Iterator[Template | UnreadableImageError | None]:
        """The largest face of each file, if it has one. The cache keeps it under `recipe`."""

        def packed(faces: Sequence[Located]) -> list[Arrays]:
            return list(map(pack, templates_of(faces)))

        for result in describe_largest(self.frontalizer.locator, paths, packed, cache, recipe, self.workers):
            yield result if isinstance(result, UnreadableImageError) else unpack(result)

    def describe_video(
        self, clip: Clip, templates_of: Callable[[Sequence[Located]], Sequence[Template]]
    ) -> list[Template]:
        """One for each person, from the most seen down. It is of their best frame, since thresholds are for photos."""
        templates = []
        for person in self.frontalizer.people_in(clip):
            (template,) = templates_of([person.best_view().face])
            templates.append(replace(template, first_s=round(person.first_s, 3), last_s=round(person.last_s, 3)))
        return templates

    def originals(self, faces: Sequence[Located]) -> list[np.ndarray]:
        guide = self.recognizer.as_guide()
        if faces and guide and guide.reads_keypoints:
            return list(identities(guide, faces, _MIRRORED_FROM_DEGREES).cpu().numpy())
        return self._embed(list(map(self._in_photo, faces)))

    def frontalized(self, faces: Sequence[Located]) -> list[np.ndarray]:
        return self._embed(list(map(self._in_picture, faces, self.frontalizer.render(faces))))

    def _template(self, face: Located, embedding: np.ndarray, frontalized_share: float) -> Template:
        quality, faults = face.quality, face.quality.photo_faults
        if frontalized_share and Fault.MISPLACED in quality.faults:
            faults += (Fault.MISPLACED,)
        return Template(
            embedding,
            face.pixel_box,
            yaw=face.yaw,
            pitch=face.pose.pitch,
            roll=face.roll,
            quality=quality.score,
            degradation=quality.degradation,
            faults=faults,
            synthesized=face.synthesized,
            origin=self.origin(frontalized_share),
            keypoints=face.keypoints.numpy(),
        )

    def _in_photo(self, face: Located) -> FaceView:
        """The stock recognisers do best on the canvas, whose padding keeps a tightly cropped face in proportion.

        A user's may need its own detector's box, and the photo's own pixels.
        """
        photo, recognizer = face.photo, self.recognizer
        if abs(math.degrees(face.pose.box[0, 3])) > _MOST_ROLL_DEGREES and not recognizer.reads_keypoints:
            canvases, rectangles = levelled([face])
            view = FaceView(to_picture(canvases[0]), tuple(rectangles[0].tolist()))
        elif recognizer.takes_any_box or photo.width * photo.height > WHOLE_PHOTO_PIXELS or face.window[0, 3]:
            rectangle = tuple(face.canvas_rectangle.tolist())
            view = FaceView(to_picture(face.canvas[0]), rectangle, face.head.keypoints.numpy())
        else:
            view = FaceView(photo, tuple(face.rectangle.tolist()), face.keypoints.numpy())
        return view if recognizer.takes_any_box else self._redetected(view)

    def _in_picture(self, face: Located, made: Face) -> FaceView:
        view = FaceView(made.image, _PORTRAIT_FACE, self.frontalizer.frame.from_units(face.head.front).numpy())
        return view if self.recognizer.reads_keypoints and self.recognizer.takes_any_box else self._redetected(view)

    def _redetected(self, view: FaceView) -> FaceView:
        """With the recogniser's own box for that face, if it finds it."""
        if found := self.recognizer.detect(view.picture):
            boxes = box_convert(torch.tensor([view.rectangle, *found], dtype=torch.float32), "xywh", "xyxy")
            overlap, best = box_iou(boxes[:1], boxes[1:])[0].max(0)
            if overlap > _SAME_FACE_OVERLAP:
                return view._replace(rectangle=found[int(best)])
        return view

    def _embed(self, faces: Sequence[FaceView]) -> list[np.ndarray]:
        return self._quickest.embed_faces(faces) if faces else []

    def _in_int8(self, stock: Guide) -> Guide:
        """A copy, since the benchmarks also use the stock one as their judge."""
        quick = copy.copy(stock)
        quick.embedding_runner = runner = Runner(stock.network, self.digest, _INT8)

        def run_calibration() -> None:
            faces = filter(None, self.frontalizer.locator.largest_of_each(sample_photos()))
            quick.embed_faces(list(map(self._in_photo, faces)))

        load_graphs([runner], stock.device, run_calibration)
        return quick
