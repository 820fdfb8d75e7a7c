"""The CPU's half of the generator's samples: choosing and decoding the views, and their geometry."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from alignment.geometry import layouts
from alignment.geometry.boxes import true_box
from alignment.geometry.frames import UNITS, Frame
from alignment.geometry.maps import ramp
from alignment.head.face3d import Face3D
from alignment.head.mesh import Head
from ftgan.data.layouts import Photo
from ftgan.runtime.settings import Amount, Share
from ftgan.training.faces.bending import shape_noise
from ftgan.training.faces.crops import CropPairs, Crops, CropStore
from ftgan.training.frontalizer.portrait_pairs import PortraitPairs

_DONORS_TRIED = 3
# Over these yaws, a side view shows less and less of the face's width.
_WIDTH_HIDDEN_DEGREES = (30, 65)


@dataclass(frozen=True)
class Pairing:
    paired: bool = True
    """Whether a side view's front is the same person's. Unpaired folders turn this off."""
    augment: bool = True
    """Vary the background, light, colour and sharpness."""
    morph_share: Share = 0.35
    """The share of the samples that take eyes, nose or mouth from a second person."""
    shape_noise_px: Amount = 2.0
    """Bend the warp and the front alike by up to about this much, which makes new people. Needs `register`."""
    blotch_share: Share = 0.0
    """The share of the side views that get made-up stubble and marks, which the warp carries to their fronts."""
    register: bool = True
    """Bend each front onto the shape that the warp aims at, so that a mismatch doesn't teach blur."""

    own_width: Share = 0.0
    """With `register`, how much of a front's true width a profile's target keeps. Above 0, small turns keep all."""
    tight_share: Share = 0.0
    """For an outlined generator, the share of the side views that are cropped close."""
    occluded_share: Share = 0.0
    """The share of the side views that get something in front of them, which their fronts lack."""
    covered_share: Share = 0.0
    """For an outlined generator, the share of the side views of which a part is marked as covered, to be painted."""
    whole_head_share: Share = 0.0
    """For an outlined generator, the share of the warm start's steps that paint the whole head."""
    uneven_light: Amount = 0.3
    """How much the side views alone are relit. A generator that learns to undo much of it also flattens faces."""
    blurred_share: Share = 0.15
    """The share of the side views that lose resolution, and of those that get noise."""
    side_portraits: bool = False
    """For an outlined generator, also use the portraits that are turned already. Only the identity loss scores them."""
    mirror_targets: bool = False
    """With `register`, a profile's target has its near half twice. The far half can only be guessed, and so blurs."""

    def plain(self) -> "Pairing":
        return replace(
            self,
            augment=False,
            morph_share=0.0,
            shape_noise_px=0.0,
            blotch_share=0.0,
            tight_share=0.0,
            occluded_share=0.0,
            covered_share=0.0,
            side_portraits=False,
        )


class MeshMaps(NamedTuple):
    """Sampling grids (n, h, w, 2)."""

    to_front: Tensor
    """Where each pixel of the warp lies in the side view's canvas."""
    from_front: Tensor | None
    """Where each pixel of the side view's crop lies in the front. Only the whole objective needs it."""


class LoadedPairs(NamedTuple):
    frame: Frame
    crops: CropPairs
    donors: CropPairs | None
    """Other people, for the first few pairs to take parts from."""
    boxes: Tensor
    """(n, 4): the heads, in the side views' canvases."""
    yaws: Tensor
    fronts: Tensor
    """(n, 68, 2): the shapes that the warps aim at, in eye-to-mouth units."""
    targets: Tensor
    """The same, for the shapes that the real fronts are bent onto. A generator's flow must make up the difference."""
    other_light: Tensor
    """(n,): whether the front may be from another day."""
    mesh: MeshMaps | None
    """None for a generator that isn't fed the warp."""


def _pick(choices: np.ndarray) -> int:
    return int(choices[int(torch.randint(len(choices), ()))])


def _sitting(photo: Photo, paired: bool) -> tuple[str, ...]:
    return (photo.person, photo.sitting) if paired else ()


def with_a_front(photos: Sequence[Photo], paired: bool) -> list[Photo]:
    """The side views that have a front: if `paired`, one of the same person and sitting."""
    fronts = {_sitting(photo, paired) for photo in photos if photo.frontal}
    return [photo for photo in photos if not photo.frontal and _sitting(photo, paired) in fronts]


class PairLoader:
    """Loads side views by their place in `with_a_front`, and turns portraits.

    It keeps numbers only, since each worker gets a copy.
    """

    def __init__(
        self,
        store: CropStore,
        photos: Sequence[Photo],
        pairing: Pairing,
        face3d: Face3D,
        guided: bool,
        portraits: PortraitPairs | None = None,
    ):
        self._store, self._pairing, self._face3d, self._guided = store, pairing, face3d, guided
        self._portraits = portraits
        posed = with_a_front(photos, pairing.paired)
        fronts, alike = defaultdict(list), defaultdict(list)
        for photo in photos:
            if photo.frontal:
                fronts[_sitting(photo, pairing.paired)].append(photo)
        views = [(photo.dataset, round(abs(photo.yaw) / 15), photo.tilt, photo.sitting) for photo in posed]
        for index, view in enumerate(views):
            alike[view].append(index)
        front_rows = {sitting: store.rows(group) for sitting, group in fronts.items()}
        donors = {view: np.array(group) for view, group in alike.items()}
        self._rows = store.rows(posed)
        self._fronts = [front_rows[_sitting(photo, pairing.paired)] for photo in posed]
        self._donors = [donors[view] for view in views]
        self._other_light = np.array([pairing.paired and not photo.sitting for photo in posed], bool)

    def __len__(self) -> int:
        return len(self._rows)

    def __call__(self, indices: Sequence[int], portraits: Sequence[int], frame: Frame, reverse: bool) -> LoadedPairs:
        """Side views, and then portraits. `reverse` adds the maps that the whole objective needs."""
        pairing = self._pairing
        # A guided generator is mirror-symmetric by construction, so flipping would show it nothing new.
        parts = [self._views(indices, (torch.rand(len(indices)) < 0.5) & (not self._guided))] if indices else []
        parts += [self._portraits(portraits)] if self._portraits and portraits else []
        crops = CropPairs(*map(Crops.joined, zip(*parts, strict=True)))
        heads = Head.fit(self._face3d, crops.posed.placement)
        boxes, yaws, fronts = heads.pose.box, heads.pose.yaws, heads.front
        widening = _widening(fronts, crops.frontal.placement, yaws, pairing.own_width)
        if pairing.register:
            fronts = fronts + shape_noise(fronts) * pairing.shape_noise_px / frame.unit_px
        donors = None
        if morphed := int((torch.rand(len(indices)) < pairing.morph_share).sum()):
            chosen, flipped = zip(*map(self._donor, indices[:morphed], yaws[:morphed].tolist()), strict=True)
            donors = self._views(chosen, torch.tensor(flipped))
        mesh = _mesh_maps(replace(heads, front=fronts), frame, reverse) if self._guided else None
        other_light = torch.tensor([*self._other_light[list(indices)].tolist(), *[False] * len(portraits)])
        return LoadedPairs(frame, crops, donors, boxes, yaws, fronts, fronts + widening, other_light, mesh)

    def _views(self, indices: Sequence[int], flipped: Tensor) -> CropPairs:
        posed = self._store.load(self._rows[list(indices)])
        frontal = self._store.load([_pick(self._fronts[index]) for index in indices])
        return CropPairs(posed.mirrored(flipped), frontal.mirrored(flipped))

    def _donor(self, index: int, yaw: float) -> tuple[int, bool]:
        """A side view turned about as far, and whether it looks the other way."""
        tried = [_pick(self._donors[index]) for _ in range(_DONORS_TRIED)]
        yaws = {donor: self._face3d.fit(self._store.points(self._rows[donor]).placement).yaw for donor in tried}
        donor = min(tried, key=lambda one: (one == index, abs(abs(yaws[one]) - abs(yaw))))
        return donor, yaws[donor] * yaw < 0


def _widening(fronts: Tensor, real_keypoints: Tensor, yaws: Tensor, at_profile: float) -> Tensor:
    """(n, 68, 2): sideways shifts from the predicted frontal shapes towards the real ones, made symmetric."""
    real = UNITS.from_source(real_keypoints, true_box(real_keypoints))
    shares = (1 - (1 - at_profile) * ramp(yaws.abs(), *_WIDTH_HIDDEN_DEGREES)) * (at_profile > 0)
    return ((real + layouts.mirror(real, 1)) / 2 - fronts) * torch.tensor([1, 0]) * shares.view(-1, 1, 1)


def _mesh_maps(heads: Head, frame: Frame, reverse: bool) -> MeshMaps:
    to_front = heads.mesh().to_front(frame)
    if not reverse:
        return MeshMaps(to_front, None)
    return MeshMaps(to_front, torch.stack([head.mesh().from_front(frame, head.pose.box) for head in heads.unbind()]))
