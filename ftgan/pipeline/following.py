"""Following each face through a video. In doubt, it takes one person for two, and never two for one."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from alignment.geometry.frames import Frame
from ftgan.files.video import Still
from ftgan.pipeline.combine import Shortlist, View
from ftgan.pipeline.locate import Located, Locator
from ftgan.pipeline.quality import colours_of_faces

STILLS_A_SECOND = 3
# How many people who are out of sight are remembered, in case they come back.
_MOST_REMEMBERED = 12
# Within a shot: how long a face may be missed, and how far it may move between two sightings, in its heights.
_LONGEST_GAP_S, _FURTHEST_MOVE = 1.1, 0.7
# A cut changes the grey levels of a face's place by this much from one frame to the next, and by this many times
# as much as the frames around it do.
_CUT_LEVELS, _CUT_RATIO = 4, 3
# How far apart two looks of one person are at most: at one yaw, once the head has turned by the degrees, and when
# no cut lies between them. Then the same for the tint of their skin.
_SAME_LOOK, _TURNED_LOOK, _TURNED_DEGREES, _STEADY_LOOK, _SAME_TINT = 0.11, 0.2, 8, 0.24, 0.022
# A look is kept for each step of yaw, and says nothing about a face that is further turned than this.
_YAW_STEP, _FURTHEST_TURN = 10, 28
_HEAD = Frame(192, 192, 2.1)


@dataclass(frozen=True)
class Look:
    """What tells people apart within one video: hair, glasses and clothes as much as the face."""

    features: Tensor
    tint: Tensor
    yaw: float

    def distance(self, other: "Look") -> float:
        return float((self.features - other.features).norm())

    def is_surely(self, other: "Look") -> bool:
        turn = abs(self.yaw - other.yaw)
        limit = float(np.interp(turn, (0, _TURNED_DEGREES), (_SAME_LOOK, _TURNED_LOOK)))
        same_tint = float((self.tint - other.tint).norm()) < _SAME_TINT
        return turn < _FURTHEST_TURN and same_tint and self.distance(other) < limit


@dataclass(eq=False)
class Track:
    """One person's sightings."""

    shortlist: Shortlist = field(default_factory=Shortlist)
    """Its views are numbered by their time in milliseconds."""
    sightings: int = 0
    last_s: float = 0.0
    rectangle: Tensor = field(default_factory=lambda: torch.zeros(4))
    cut_since: bool = False
    """Whether a cut came after the last sighting."""
    looks: dict[int, Look] = field(default_factory=dict)
    """The latest at each step of yaw."""
    recent: list[Look] = field(default_factory=list)
    """Those of the last two seconds, oldest first."""

    def add(self, still: Still, face: Located, look: Look) -> None:
        self.shortlist.offer(View(round(1000 * still.time_s), face))
        self.sightings, self.last_s = self.sightings + 1, still.time_s
        self.rectangle, self.cut_since = face.rectangle, False
        self.looks[round(look.yaw / _YAW_STEP)] = look
        self.recent = [*self.recent[1 - 2 * STILLS_A_SECOND :], look]

    def cost(self, still: Still, face: Located, look: Look) -> float | None:
        """The lower, the surer that the face is this person's. None if it may not be."""
        (corner, size), (own_corner, own_size) = face.rectangle.split(2), self.rectangle.split(2)
        move = float((corner + size / 2 - own_corner - own_size / 2).norm() / own_size[1])
        if not self.cut_since and still.time_s - self.last_s < _LONGEST_GAP_S and move < _FURTHEST_MOVE:
            # A dissolve has no cut, but leaves another look at the same yaw.
            alike = [one for one in self.recent[:-1] if abs(one.yaw - look.yaw) < _YAW_STEP][:1] + self.recent[-1:]
            if all(look.distance(one) < _STEADY_LOOK + abs(one.yaw - look.yaw) / 200 for one in alike):
                return move
        distances = [look.distance(one) for one in self.looks.values() if look.is_surely(one)]
        return _FURTHEST_MOVE + min(distances) if distances else None


def follow(locator: Locator, stills: Iterable[Still]) -> Iterator[Track]:
    """Each person, once they are forgotten or the video ends."""
    tracks: list[Track] = []
    for still in stills:
        for track in tracks:
            track.cut_since = track.cut_since or _shows_a_cut(still, track.rectangle)
        with locator.stopwatch("detect"):
            found = locator.detector.in_video(still.image)
        if faces := list(locator.real_faces(still.image, found)):
            packed = _packed(still.image)
            tracks += _assign(tracks, still, [replace(face, photo=packed) for face in faces], _looks(locator, faces))
        out_of_sight = [track for track in tracks if still.time_s - track.last_s > _LONGEST_GAP_S]
        for track in sorted(out_of_sight, key=lambda one: -one.sightings)[_MOST_REMEMBERED:]:
            tracks.remove(track)
            yield track
    yield from tracks


def _assign(tracks: Sequence[Track], still: Still, faces: Sequence[Located], looks: Sequence[Look]) -> list[Track]:
    """Add each face to the track that is surest of it. Returns the new tracks of the others."""
    costs = [
        (cost, number, track)
        for number, (face, look) in enumerate(zip(faces, looks, strict=True))
        for track in tracks
        if (cost := track.cost(still, face, look)) is not None
    ]
    owners: dict[int, Track] = {}
    for _, number, track in sorted(costs, key=lambda entry: entry[:2]):
        if track not in owners.values():
            owners.setdefault(number, track)
    new = {number: Track() for number in range(len(faces)) if number not in owners}
    for number, track in (owners | new).items():
        track.add(still, faces[number], looks[number])
    return list(new.values())


def _shows_a_cut(still: Still, rectangle: Tensor) -> bool:
    scale = torch.tensor(still.changes.shape[:0:-1]) / torch.tensor(still.image.size)
    left, top = (rectangle[:2] * scale).floor().clamp(min=0).int().tolist()
    right, bottom = ((rectangle[:2] + rectangle[2:]) * scale).ceil().int().tolist()
    changes = still.changes[:, top:bottom, left:right]
    *others, largest = np.sort(changes.mean((1, 2))) if changes.size else [np.inf]
    return bool(largest > max(_CUT_LEVELS, _CUT_RATIO * np.median(others or [0])))


@torch.no_grad()
def _looks(locator: Locator, faces: Sequence[Located]) -> list[Look]:
    """ImageNet's features, averaged along each row, since turning the head moves things sideways."""
    canvases = torch.cat([face.canvas for face in faces])
    heads = F.avg_pool2d(_HEAD.crop(canvases, torch.cat([face.pose.box for face in faces]).to(canvases.device)), 2)
    features = F.normalize(locator.judge.encoder(heads)[2].mean(3).sqrt().flatten(1)).cpu()
    keypoints = torch.stack([face.head.keypoints for face in faces]).to(canvases.device)
    tones = (colours_of_faces(canvases, keypoints) + 0.05).log().mean(2).cpu()
    return [Look(own, tone - tone.mean(), face.yaw) for own, tone, face in zip(features, tones, faces, strict=True)]


def _packed(frame: Image.Image) -> Image.Image:
    """The frame as a JPEG that is only decoded if a large picture needs it."""
    frame.save(file := io.BytesIO(), "JPEG", quality=97, subsampling=0)
    return Image.open(file)
