"""One front from several photos of a person: which of them to use, and how their pictures are blended."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from alignment.geometry.maps import per_picture, ramp
from alignment.geometry.oval import FACE_OVAL
from ftgan.pipeline.options import NEAR_FRONTAL_DEGREES
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.paint import Painted

# How many photos are held of each kind: fronts, and those that look either way.
MOST_OF_A_KIND = 3
# In eye-to-mouth units: half the width over which one side's photos give way to the other's.
_SEAM = 0.25
# Over these yaws, a photo's far side counts less and less, down to this share.
_FAR_SIDE_DEGREES, _FAR_SIDE_WEIGHT = (10, 40), 0.02


class View(NamedTuple):
    face: Located
    source: int = 0
    """Its photo's or its video's place among all that were offered."""
    time_s: float = 0.0
    """In a video."""
    preference: float = 1.0
    """A factor on its quality, by which one person's frames are ranked."""
    identity: np.ndarray | None = None
    """MobileFaceNet's embedding, as refining would aim at it."""


class Shortlist:
    """The best few of any number of views."""

    def __init__(self, views: Iterable[View] = ()) -> None:
        self._kinds: dict[int, list[View]] = {}
        for view in views:
            self.offer(view)

    def offer(self, view: View) -> None:
        kind = kind_of(view)
        self._kinds[kind] = sorted([*self._kinds.get(kind, []), view], key=rank_of)[:MOST_OF_A_KIND]

    def views(self) -> list[View]:
        """The best first."""
        return sorted((view for kind in self._kinds.values() for view in kind), key=rank_of)

    def keep_only_the_best(self) -> None:
        self._kinds = {kind_of(view): [view] for view in self.views()[:1]}


def kind_of(view: View) -> int:
    """0 for a front, 1 for a face that looks left, and −1 for one that looks right."""
    return 0 if _is_front(view) else 1 if view.face.yaw > 0 else -1


def _is_front(view: View) -> bool:
    return abs(view.face.yaw) < NEAR_FRONTAL_DEGREES


def _flaws(view: View) -> tuple[bool, bool]:
    return view.face.synthesized, bool(view.face.quality.faults)


def rank_of(view: View) -> tuple[tuple[bool, bool], bool, float]:
    """A real front without a fault comes before any side view."""
    return _flaws(view), any(_flaws(view)) or not _is_front(view), -view.face.quality.score * view.preference


def worth_blending(views: Sequence[View]) -> list[View]:
    """Of views with the best first: that alone if it is a front, or else the side views that are as sound as it."""
    if _is_front(views[0]):
        return [views[0]]
    return [view for view in views if _flaws(view) == _flaws(views[0]) and not _is_front(view)]


def with_one_shape(faces: Sequence[Located]) -> list[Located]:
    """The faces, aimed at the mean of their frontal shapes, so that their pictures lie on one another."""
    weights = torch.tensor([face.quality.score + 1e-6 for face in faces]).view(-1, 1, 1)
    front = (torch.stack([face.head.front for face in faces]) * weights).sum(0) / weights.sum()
    return [replace(face, head=replace(face.head, front=front)) for face in faces]


def blend(painted: Painted, faces: Sequence[Located]) -> Painted:
    """The first picture, with each side of its face from the photos that show that side."""
    pictures, frame, device = painted.pictures, painted.frame, painted.pictures.device
    yaws, scores = torch.tensor([(face.yaw, face.quality.score + 1e-6) for face in faces], device=device).unbind(1)
    far_side = ramp(frame.unit_grid(device)[..., 0] * per_picture(yaws.sign()), zero=_SEAM, one=-_SEAM)
    hidden = far_side * per_picture(ramp(yaws.abs(), *_FAR_SIDE_DEGREES))
    weights = per_picture(scores) * (1 - (1 - _FAR_SIDE_WEIGHT) * hidden)
    radius = FACE_OVAL.radius(frame, device)
    # Each photo has its own light, so all take on the first one's.
    tones = (pictures * (radius < 0.8)).mean((2, 3), keepdim=True) + 1e-3
    blended = (pictures * tones[:1] / tones * weights).sum(0, keepdim=True) / weights.sum(0, keepdim=True)
    picture = torch.lerp(pictures[:1], blended, ramp(radius, zero=1.0, one=0.75)).clamp(0, 1)
    return Painted(picture, painted.synthesized[:1], frame, None if painted.alphas is None else painted.alphas[:1])
