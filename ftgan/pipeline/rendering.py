"""From located faces to finished pictures: warp, paint, refine, compose and cut out, as far as the options ask."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from alignment.geometry.boxes import WIDTH_IN_EYE_MOUTH
from alignment.geometry.canvas import to_picture
from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import constant, to_device
from ftgan.errors import FtganError
from ftgan.pipeline.face import Face
from ftgan.pipeline.options import LARGEST_SIZE_PX, NEAR_FRONTAL_DEGREES, Framing, Method, Size
from ftgan.pipeline.people.combine import blend
from ftgan.pipeline.people.identities import identities
from ftgan.pipeline.stages.compose.composer import Composer
from ftgan.pipeline.stages.compose.scene import new_head_box
from ftgan.pipeline.stages.cutout import Cutter, on_colour
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.pipeline.stages.masks import PersonMasks
from ftgan.pipeline.stages.paint import Painted, Painter
from ftgan.pipeline.stages.refine.refiner import Refiner
from ftgan.pipeline.stages.warp import align, warp
from ftgan.runtime.batches import batches

# Counts the changes to the code that changed pictures. The script that pins pictures stores no new one without it.
RENDERING = 5


@dataclass(frozen=True)
class Look:
    """What the pictures are to show."""

    method: Method
    framing: Framing
    size: Size | None
    cut_out: bool
    colour: tuple[int, ...] | None
    """What goes behind a person who is cut out. None is transparent."""
    min_yaw: float


class Renderer:
    def __init__(self, look: Look, locator: Locator, painter: Painter | None, refiner: Refiner | None) -> None:
        self._look, self._locator, self._painter, self._refiner = look, locator, painter, refiner
        self._own_frame = painter.frame if painter else PORTRAIT
        self.frame, self._working_frame = self._frames()
        """The pictures' frame, unless they are whole photos; and the square frame in which they are made."""
        composes = painter is not None and look.framing != Framing.face
        self._composer = Composer(locator.device) if composes else None
        self._cutter = None
        if look.cut_out:
            self._cutter = Cutter(self._composer.masks if self._composer else PersonMasks(locator.device))
        stages = [stage for stage in (locator, painter, self._composer or self._cutter) if stage]
        self.digest = self._digest([stage.digest for stage in stages])
        """Changes when the pictures would."""
        self.people = frozenset().union(*(stage.people for stage in stages))
        """Everyone that any stage was trained on."""

    def __call__(self, faces: Iterable[Located]) -> list[Face]:
        """With the framing photo, faces of one photo that follow each other share one picture."""
        if self._look.framing == Framing.photo:
            by_photo = (list(own) for _, own in groupby(faces, key=lambda face: id(face.photo)))
            return [made for own in by_photo for made in self._in_photo(own, map(self._head_for_photo, own))]
        frame = self._working_frame
        return [made for few in self._batches(faces, frame) for made in self._portraits(few, self._heads(few, frame))]

    def combined(self, faces: Sequence[Located], identity: Tensor | None) -> Face:
        """One picture from views of one person, in the first one's surroundings. Refining aims at the `identity`."""
        in_photo = self._look.framing == Framing.photo
        frame = self._frame_for_photo(faces[0]) if in_photo else self._working_frame
        if len(faces) == 1 or self._look.method == Method.align:
            painted = self._painted(faces[:1], frame)
        else:
            parts = [self._painted(few, frame) for few in self._batches(faces, frame)]
            painted = blend(replace(parts[0], pictures=torch.cat([part.pictures for part in parts])), faces)
        head = self._refined(faces[:1], painted, identity)
        if in_photo:
            return self._in_photo(faces[:1], [head if head.synthesized[0] else None])[0]
        return self._portraits(faces[:1], head)[0]

    def _frames(self) -> tuple[Frame, Frame]:
        """A small picture is reduced from one at the generator's own scale, and a large one is made at its size.

        A picture that is not square is cut from the middle of one that is.
        """
        own, look = self._own_frame, self._look
        framed = own if look.framing == Framing.face else own.with_whole_head()
        size = look.size or Size(own.width_px, own.height_px)
        if self._painter and not self._painter.outlined and (framed != own or max(size) > own.width_px):
            raise FtganError(
                f"This model has no outline, so it paints only the face, at {own.width_px} px or less. "
                "To give it one, train it further: ftgan train frontalizer DATA --init MODEL"
            )
        square = framed.resized(max(size))
        return square.with_size(size.height_px, size.width_px), framed.resized(max(*size, framed.width_px))

    def _digest(self, stage_digests: Sequence[str]) -> str:
        look, parts = self._look, [self._look.method, *stage_digests]
        if self.frame != self._own_frame or look.framing != Framing.face:
            parts += [f"{self.frame.width_px}x{self.frame.height_px}", look.framing]
        if look.cut_out:
            parts.append(bytes(look.colour).hex() if look.colour else "transparent")
        if look.min_yaw != NEAR_FRONTAL_DEGREES:
            parts.append(f"from{look.min_yaw:g}")
        if self._refiner:
            parts += ["refined", self._refiner.guide.weights_digest]
        return f"{'-'.join(parts)}+{RENDERING}"

    def _batches(self, faces: Iterable[Located], frame: Frame) -> Iterator[list[Located]]:
        times_larger = (frame.width_px / PORTRAIT.width_px) ** 2
        return batches(faces, max(1, round(self._locator.batch_size / times_larger)))

    def _frame_for_photo(self, face: Located) -> Frame:
        """The whole head, about as finely as its photo shows it."""
        frame = self._own_frame.with_whole_head()
        side_px = math.ceil(float(new_head_box(face)[0, 2]) / WIDTH_IN_EYE_MOUTH * frame.width_px / frame.unit_px)
        return frame.resized(min(max(side_px, frame.width_px), LARGEST_SIZE_PX))

    def _head_for_photo(self, face: Located) -> Painted | None:
        """None for a face that stays as it is, which saves painting it."""
        return self._heads([face], self._frame_for_photo(face)) if abs(face.yaw) >= self._look.min_yaw else None

    def _heads(self, faces: Sequence[Located], frame: Frame) -> Painted:
        return self._refined(faces, self._painted(faces, frame))

    def _painted(self, faces: Sequence[Located], frame: Frame) -> Painted:
        with self._locator.stopwatch("warp"):
            if self._look.method == Method.align:
                pictures = align(faces, frame)
                return Painted(pictures, pictures.new_zeros(len(faces), dtype=torch.bool), frame)
            warped = warp(faces, frame, self._look.min_yaw)
            if self._painter is None:
                return Painted(warped.pictures(), warped.turned, frame)
        with self._locator.stopwatch("generate"):
            return self._painter(warped)

    def _refined(self, faces: Sequence[Located], painted: Painted, targets: Tensor | None = None) -> Painted:
        """`targets` stand in for the faces' own identities."""
        turned = [place for place, is_turned in enumerate(painted.synthesized.tolist()) if is_turned]
        if self._refiner is None or not turned:
            return painted
        own, device = [faces[place] for place in turned], painted.pictures.device
        targets = identities(self._refiner.guide, own) if targets is None else targets
        fronts = to_device(torch.stack([face.head.front for face in own]), device)
        yaws = constant([face.yaw for face in own], device)
        # The outline must move with the face, but only composing and cutting out read it.
        alphas = painted.alphas if self._composer or self._cutter else None
        pictures = painted.pictures.clone() if alphas is None else torch.cat([painted.pictures, alphas], 1)
        pictures[turned] = self._refiner(pictures[turned], painted.frame, fronts, targets, yaws)
        return replace(painted, pictures=pictures[:, :3], alphas=None if alphas is None else pictures[:, 3:])

    def _portraits(self, faces: Sequence[Located], heads: Painted) -> list[Face]:
        painted = self._composer(faces, heads) if self._composer else heads
        pictures = self._cutter(painted) if self._cutter else painted.pictures
        side_px = max(self.frame.size)
        if side_px != painted.frame.width_px:
            pictures = F.interpolate(pictures, painted.frame.resized(side_px).size, mode="bicubic", antialias=True)
        top, left = ((whole - kept) // 2 for whole, kept in zip(pictures.shape[2:], self.frame.size, strict=True))
        square, made = painted.frame.resized(side_px), []
        for face, picture, turned in zip(faces, pictures.cpu(), painted.synthesized.tolist(), strict=True):
            box = new_head_box(face, moved=turned and self._composer is not None)
            pixels = torch.tensor([[[left, top], [left + 1, top], [left, top + 1]]], dtype=torch.float64)
            corners = square.to_source(pixels, box)[0]
            transform = torch.column_stack([corners[1] - corners[0], corners[2] - corners[0], corners[0]])
            image = to_picture(picture[:, top : top + self.frame.height_px, left : left + self.frame.width_px])
            made.append(Face.of(face, self._with_background(image), turned, transform.float().numpy()))
        return made

    def _in_photo(self, faces: Sequence[Located], heads: Iterable[Painted | None]) -> list[Face]:
        """For the faces of one photo, and the heads of those that turn. The largest, likely in front, comes last."""
        assert self._composer
        photo, boxes, any_turned = faces[0].photo.copy(), [], False
        for face, head in reversed(list(zip(faces, heads, strict=True))):
            if head:
                self._composer.turn_in_place(photo, face, head)
                any_turned = True
            boxes.append(new_head_box(face, moved=head is not None))
        picture = self._with_background(self._cutter.in_photo(photo, boxes) if self._cutter else photo)
        first = Face.of(faces[0], picture, any_turned)
        return [first, *(Face.of(face, first.image, any_turned) for face in faces[1:])]

    def _with_background(self, picture: Image.Image) -> Image.Image:
        return on_colour(picture, self._look.colour) if self._look.colour else picture
