"""One front from several photos of a person: which of them to use, and how their pictures are blended."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.maps import per_picture, ramp
from alignment.geometry.oval import FACE_OVAL
from ftgan.pipeline.locate import Located
from ftgan.pipeline.paint import Painted
from ftgan.pipeline.warp import NEAR_FRONTAL_DEGREES

# How many photos are held of each kind: fronts, and those that look either way.
_MOST_OF_A_KIND = 3
# FaceNet's cosine between a photo and the person's others, below which it is plainly of someone else.
_LEAST_LIKENESS = 0.15
# In eye-to-mouth units: half the width over which one side's photos give way to the other's.
_SEAM = 0.25
# Over these yaws, a photo's far side counts less and less, down to this share.
_FAR_SIDE_DEGREES, _FAR_SIDE_WEIGHT = (10, 40), 0.02


class View(NamedTuple):
    number: int
    """Its photo's place among all that were offered."""
    face: Located


class Shortlist:
    """The best few of any number of views."""

    def __init__(self) -> None:
        self._kinds: dict[int, list[View]] = {-1: [], 0: [], 1: []}

    def offer(self, view: View) -> None:
        kind = self._kinds[0 if _is_front(view) else 1 if view.face.yaw > 0 else -1]
        kind[:] = sorted([*kind, view], key=_rank)[:_MOST_OF_A_KIND]

    def views(self) -> list[View]:
        """The best first."""
        return sorted((view for kind in self._kinds.values() for view in kind), key=_rank)


def _is_front(view: View) -> bool:
    return abs(view.face.yaw) < NEAR_FRONTAL_DEGREES


def _flaws(view: View) -> tuple[bool, bool]:
    return view.face.synthesized, bool(view.face.quality.faults)


def _rank(view: View) -> tuple[tuple[bool, bool], bool, float]:
    """A real front without a fault comes before any side view."""
    return _flaws(view), any(_flaws(view)) or not _is_front(view), -view.face.quality.score


def worth_blending(views: Sequence[View]) -> list[View]:
    """Of views with the best first: that alone if it is a front, or else the side views that are as sound as it."""
    if _is_front(views[0]):
        return [views[0]]
    return [view for view in views if _flaws(view) == _flaws(views[0]) and not _is_front(view)]


def of_one_person(identities: Tensor, candidates: Sequence[int]) -> Tensor:
    """(n,): which of FaceNet's embeddings (n, d) show the commonest person among the `candidates`, best first."""
    likeness = identities[list(candidates)] @ identities.T
    support = (likeness - _LEAST_LIKENESS).clamp(min=0).sum(1)
    # Two photos support each other equally, and then the better one decides.
    typical = int((support >= support.max() - 0.01).nonzero()[0])
    like_it = likeness[typical] >= _LEAST_LIKENESS
    others = F.normalize(identities[like_it].sum(0) - identities * like_it[:, None])
    same = (identities * others).sum(1) >= _LEAST_LIKENESS
    same[candidates[typical]] = True
    return same


def with_one_shape(faces: Sequence[Located]) -> list[Located]:
    """The faces, aimed at the mean of their frontal shapes, so that their pictures lie on one another."""
    weights = torch.tensor([face.quality.score + 1e-6 for face in faces]).view(-1, 1, 1)
    front = (torch.stack([face.head.front for face in faces]) * weights).sum(0) / weights.sum()
    return [replace(face, head=replace(face.head, front=front)) for face in faces]


def blend(painted: Painted, faces: Sequence[Located], frame: Frame) -> Painted:
    """The first picture, with each side of its face from the photos that show that side."""
    pictures, device = painted.pictures, painted.pictures.device
    yaws, scores = torch.tensor([(face.yaw, face.quality.score + 1e-6) for face in faces], device=device).unbind(1)
    far_side = ramp(frame.unit_grid(device)[..., 0] * per_picture(yaws.sign()), zero=_SEAM, one=-_SEAM)
    hidden = far_side * per_picture(ramp(yaws.abs(), *_FAR_SIDE_DEGREES))
    weights = per_picture(scores) * (1 - (1 - _FAR_SIDE_WEIGHT) * hidden)
    radius = FACE_OVAL.radius(frame, device)
    # Each photo has its own light, so all take on the first one's.
    tones = (pictures * (radius < 0.8)).mean((2, 3), keepdim=True) + 1e-3
    blended = (pictures * tones[:1] / tones * weights).sum(0, keepdim=True) / weights.sum(0, keepdim=True)
    picture = torch.lerp(pictures[:1], blended, ramp(radius, zero=1.0, one=0.75)).clamp(0, 1)
    return Painted(picture, painted.synthesized[:1], None if painted.alphas is None else painted.alphas[:1])
