"""The CPU's half of the generator's samples: choosing and decoding the views, and their geometry."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from alignment.geometry.boxes import PORTRAIT
from alignment.head.face3d import Face3D
from alignment.head.mesh import build_mesh
from ftgan.data.layouts import Photo
from ftgan.training.engine.task import Batch
from ftgan.training.faces.bending import shape_noise
from ftgan.training.faces.crops import Crops, CropStore

_DONORS_TRIED = 3


@dataclass(frozen=True)
class Pairing:
    paired: bool = True
    """Whether a side view's front is the same person's. Unpaired folders turn this off."""
    augment: bool = True
    """Vary the background, light, colour and sharpness."""
    morph_share: float = 0.35
    """The share of the samples that take eyes, nose or mouth from a second person."""
    shape_noise_px: float = 2.0
    """Bend the warp and the front alike by up to about this much, which makes new people. Needs `register`."""
    blotch_share: float = 0.0
    """The share of the side views that get made-up stubble and marks, which the warp carries to their fronts."""
    register: bool = True
    """Bend each front onto the shape that the warp aims at, so that a mismatch doesn't teach blur."""

    def plain(self) -> "Pairing":
        return replace(self, augment=False, morph_share=0.0, shape_noise_px=0.0, blotch_share=0.0)


def _pick(choices: np.ndarray) -> int:
    return int(choices[int(torch.randint(len(choices), ()))])


def _sitting(photo: Photo, paired: bool) -> tuple[str, ...]:
    return (photo.person, photo.sitting) if paired else ()


def with_a_front(photos: Sequence[Photo], paired: bool) -> list[Photo]:
    """The side views that have a front: if `paired`, one of the same person and sitting."""
    fronts = {_sitting(photo, paired) for photo in photos if photo.frontal}
    return [photo for photo in photos if not photo.frontal and _sitting(photo, paired) in fronts]


class PairLoader:
    """Loads side views, by their place in `with_a_front`. It keeps numbers only, since each worker gets a copy."""

    def __init__(self, store: CropStore, photos: Sequence[Photo], pairing: Pairing, face3d: Face3D, guided: bool):
        self._store, self._pairing, self._face3d, self._guided = store, pairing, face3d, guided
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
        self._other_light = np.array([pairing.paired and not photo.sitting for photo in posed])

    def __len__(self) -> int:
        return len(self._rows)

    def __call__(self, indices: Sequence[int], reverse: bool) -> Batch:
        """Canvases and keypoints of `posed` and `frontal`, and of `donor_posed` and `donor_frontal` for the first few.

        `boxes` and `sources` lie in the posed canvas, and `shapes` in the frontal PORTRAIT. With `reverse`,
        `from_front` maps the posed PORTRAIT to the frontal one.
        """
        pairing, face3d = self._pairing, self._face3d
        # A guided generator is mirror-symmetric by construction, so flipping would show it nothing new.
        posed, frontal = self._views(indices, (torch.rand(len(indices)) < 0.5) & (not self._guided))
        poses = [face3d.fit(points) for points in posed.keypoints]
        boxes, yaws = torch.cat([pose.box for pose in poses]), torch.tensor([pose.yaw for pose in poses])
        shapes = torch.stack([face3d.front(*fit) for fit in zip(posed.keypoints, poses, strict=True)])
        if pairing.register:
            shapes = shapes + shape_noise(shapes) * pairing.shape_noise_px
        batch = {"boxes": boxes, "yaw": yaws, "shapes": shapes}
        batch["other_light"] = torch.from_numpy(self._other_light[list(indices)])
        views = {"posed": posed, "frontal": frontal}
        if morphed := int((torch.rand(len(indices)) < pairing.morph_share).sum()):
            donors, flipped = zip(*map(self._donor, indices[:morphed], yaws.tolist()), strict=True)
            views["donor_posed"], views["donor_frontal"] = self._views(donors, torch.tensor(flipped))
        for name, crops in views.items():
            batch |= {name: crops.canvases, f"{name}_keypoints": crops.keypoints}
        if self._guided:
            meshes = [build_mesh(*fit) for fit in zip(posed.keypoints, poses, shapes, strict=True)]
            batch["sources"] = torch.stack([mesh.to_front() for mesh in meshes])
            if reverse:
                points = PORTRAIT.from_source(torch.stack([mesh.posed for mesh in meshes]), boxes)
                maps = [replace(mesh, posed=one).from_front() for mesh, one in zip(meshes, points, strict=True)]
                batch["from_front"] = torch.stack(maps)
        return batch

    def _views(self, indices: Sequence[int], flipped: torch.Tensor) -> tuple[Crops, Crops]:
        posed = self._store.load(self._rows[list(indices)])
        frontal = self._store.load([_pick(self._fronts[index]) for index in indices])
        return posed.mirrored(flipped), frontal.mirrored(flipped)

    def _donor(self, index: int, yaw: float) -> tuple[int, bool]:
        """A side view turned about as far, and whether it looks the other way."""
        tried = [_pick(self._donors[index]) for _ in range(_DONORS_TRIED)]
        yaws = {donor: self._face3d.fit(self._store.keypoints(self._rows[donor])).yaw for donor in tried}
        donor = min(tried, key=lambda one: (one == index, abs(abs(yaws[one]) - abs(yaw))))
        return donor, yaws[donor] * yaw < 0
