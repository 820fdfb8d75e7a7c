"""Following one face for as long as it stays in sight, and choosing its frames that no dissolve can have touched."""

import io
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.geometry.canvas import cut_canvas, to_tensors
from alignment.geometry.layouts import LEFT_EYE, RIGHT_EYE
from alignment.geometry.maps import sample, to_device
from ftgan.files.video import Still
from ftgan.pipeline.people.combine import Shortlist, View
from ftgan.pipeline.people.grouping import Group
from ftgan.pipeline.stages.locate.located import Located

# How long a face may be missed, and how far it may move between two sightings, in its heights.
_LONGEST_GAP_S, _FURTHEST_MOVE = 1.1, 0.7
# A face must stay this alike to its first sighting. Against the latest alone, a dissolve would turn it into anyone.
_LEAST_COSINE = 0.45
# A face that comes or goes without a cut may be fading, for up to this long.
_LONGEST_DISSOLVE_S = 2.0
# A cut changes the grey levels of a face's place by this much from one frame to the next, and by this many times
# as much as the frames around it do.
_CUT_LEVELS, _CUT_RATIO = 4, 3
# Where an open eye has its iris and its white, and a shut one its lid: from the eye's middle, in eye-to-mouth units.
_EYE_ACROSS, _EYE_DOWN = torch.linspace(-0.16, 0.16, 11), torch.linspace(-0.06, 0.0, 4)


class Sighting(NamedTuple):
    view: View
    """Its face is packed."""
    embedding: np.ndarray


class Track:
    """One face, from when it comes into sight until it leaves or becomes someone else's."""

    def __init__(self, still: Still, first: Sighting) -> None:
        self.first_s = self.last_s = still.time_s
        self.sightings = 0
        self.shortlist = Shortlist()
        self.group: Group | None = None
        """Of the sightings that are in no dissolve. There are some once it has ended."""
        self.sure_span_s = (math.inf, -math.inf)
        """The first and the last of their times."""
        self._anchor, self._rectangle = first.embedding, first.view.face.rectangle
        self._faded_in = not (still.is_first or _shows_a_cut(still, self._rectangle))
        self._ends_in_a_cut = False
        self._undecided: list[Sighting] = []
        self.add(first)

    def likeness(self, sighting: Sighting) -> float | None:
        """None if the sighting can't be the next of this face."""
        (corner, size), (own_corner, own_size) = sighting.view.face.rectangle.split(2), self._rectangle.split(2)
        move = float((corner + size / 2 - own_corner - own_size / 2).norm() / own_size[1])
        cosine = float(sighting.embedding @ self._anchor)
        return cosine if move < _FURTHEST_MOVE and cosine >= _LEAST_COSINE else None

    def add(self, sighting: Sighting) -> None:
        self.last_s, self._rectangle = sighting.view.time_s, sighting.view.face.rectangle
        self.sightings, self._ends_in_a_cut = self.sightings + 1, False
        self._undecided.append(sighting)
        if sure := [one for one in self._undecided if self._clearance_s(one, True) >= _LONGEST_DISSOLVE_S]:
            self._accept(sure)
            self._undecided = [one for one in self._undecided if one.view.time_s > sure[-1].view.time_s]

    def miss(self, still: Still) -> None:
        """The face was not found in this still."""
        self._ends_in_a_cut = self._ends_in_a_cut or _shows_a_cut(still, self._rectangle)

    def is_over(self, time_s: float) -> bool:
        return self._ends_in_a_cut or time_s - self.last_s > _LONGEST_GAP_S

    def end(self, with_the_video: bool = False) -> bool:
        """Decide on the last sightings. Gives whether the face may have been in a dissolve all along."""
        fades_out = not (self._ends_in_a_cut or with_the_video)
        clearances = [self._clearance_s(one, fades_out) for one in self._undecided]
        # Of a short appearance, the sighting that is furthest from both ends must do.
        enough_s = _LONGEST_DISSOLVE_S if self.group else min(_LONGEST_DISSOLVE_S, max(clearances))
        self._accept([one for one, own in zip(self._undecided, clearances, strict=True) if own >= enough_s])
        self._undecided = []
        return self._faded_in and fades_out and self.last_s - self.first_s < _LONGEST_DISSOLVE_S

    def _clearance_s(self, sighting: Sighting, fades_out: bool) -> float:
        """How long it is from an end at which there may be a dissolve."""
        time_s = sighting.view.time_s
        return min(
            time_s - self.first_s if self._faded_in else math.inf, self.last_s - time_s if fades_out else math.inf
        )

    def _accept(self, sightings: list[Sighting]) -> None:
        for view, embedding in sightings:
            self.shortlist.offer(view)
            own = Group(embedding, abs(view.face.yaw))
            self.group = self.group.joined(own) if self.group else own
            self.sure_span_s = min(self.sure_span_s[0], view.time_s), view.time_s


def sightings_in(still: Still, faces: list[Located], embeddings: Tensor) -> list[Sighting]:
    """Each face is packed: without its canvas, and with the frame as a JPEG that is not yet decoded."""
    still.image.save(jpeg := io.BytesIO(), "JPEG", quality=97, subsampling=0)
    photo = Image.open(jpeg)
    return [
        Sighting(
            View(replace(face, photo=photo, canvas=face.canvas[:0].clone()), 0, still.time_s, eye_contrast(face)), row
        )
        for face, row in zip(faces, embeddings.cpu().numpy(), strict=True)
    ]


def unpacked(view: View) -> View:
    """The packed face may share its frame with others, so that stays undecoded."""
    face = view.face
    photo = Image.open(io.BytesIO(face.photo.fp.getvalue()))  # type: ignore[attr-defined]
    canvas = to_tensors([cut_canvas(photo, face.window[0])], face.canvas.device)
    return view._replace(face=replace(face, photo=photo, canvas=canvas))


def eye_contrast(face: Located) -> float:
    """Among one person's frames, it is much lower where the eyes are shut. The keypoints hardly show a blink."""
    keypoints, pose = face.head.keypoints, face.pose
    # The near eye, which is in sight at any yaw.
    middle = keypoints[RIGHT_EYE if face.yaw > 0 else LEFT_EYE].mean(0)
    offsets = torch.stack(torch.meshgrid(_EYE_ACROSS * math.cos(math.radians(face.yaw)), _EYE_DOWN, indexing="xy"), 2)
    places = middle + pose.scale * offsets @ pose.upright.T
    levels = sample(face.canvas, to_device(places[None], face.canvas.device)).mean(1)
    return float(levels.std() / (levels.mean() + 0.05))


def _shows_a_cut(still: Still, rectangle: Tensor) -> bool:
    scale = torch.tensor(still.changes.shape[:0:-1]) / torch.tensor(still.image.size)
    left, top = (rectangle[:2] * scale).floor().clamp(min=0).int().tolist()
    right, bottom = ((rectangle[:2] + rectangle[2:]) * scale).ceil().int().tolist()
    changes = still.changes[:, top:bottom, left:right]
    *others, largest = np.sort(changes.mean((1, 2))) if changes.size else [np.inf]
    return bool(largest > max(_CUT_LEVELS, _CUT_RATIO * np.median(others or [0])))
