"""Making the generator's samples: a side view, its warp, and the same person's front."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment import keypoints as layout
from alignment.boxes import PORTRAIT, pixel_grid, sample, true_box
from alignment.face3d import Face3D
from alignment.warp import build_mesh, fill_hidden, hidden_side
from ftgan.training import augment
from ftgan.training.crops import Crops
from ftgan.training.task import Batch

_SIZE = (PORTRAIT.height_px, PORTRAIT.width_px)


@dataclass(frozen=True)
class Pairing:
    augment: bool = True
    """Vary the background, light, colour and sharpness."""
    shape_noise_px: float = 2.0
    """Bend the warp and the front alike by up to about this much, which makes new people. Needs `register`."""
    register: bool = True
    """Bend each front onto the shape that the warp aims at, so that a mismatch doesn't teach blur."""


def make_pairs(posed: Crops, frontal: Crops, face3d: Face3D, pairing: Pairing, reverse: bool) -> Batch:
    """PORTRAITs `posed`, `warp` and `frontal`, the generator's other inputs, and both views' keypoints.

    `face` (n, 1, 160, 160) marks the front's face. With `reverse`, `to_front` and `from_front` are the
    maps between the two PORTRAITs, with which a made picture can be warped again.
    """
    count = len(posed.keypoints)
    poses = [face3d.fit(points) for points in posed.keypoints]
    shapes = torch.stack([face3d.front(*fit) for fit in zip(posed.keypoints, poses, strict=True)])
    if pairing.register:
        shapes = shapes + _shape_noise(shapes) * pairing.shape_noise_px
    meshes = [build_mesh(*fit) for fit in zip(posed.keypoints, poses, shapes, strict=True)]
    boxes, yaws = torch.cat([pose.box for pose in poses]), torch.tensor([pose.yaw for pose in poses])
    sources = torch.stack([mesh.to_front() for mesh in meshes])

    if pairing.register:
        front = sample(frontal.canvases, _bend(shapes, frontal.keypoints), "bicubic")
    else:
        shapes = PORTRAIT.from_source(frontal.keypoints, true_box(frontal.keypoints))
        front = PORTRAIT.crop(frontal.canvases, true_box(frontal.keypoints), "bicubic")
    hidden, face = hidden_side(sources, yaws), _face_mask(shapes)
    canvases, front, backdrop = posed.canvases[:, :3], front[:, :3], front[:, 3:].clamp(0, 1)
    if pairing.augment:
        # Both views get the same background, which the generator can then learn to leave alone.
        clutter = F.interpolate(augment.clutter(count, torch.Size(_SIZE)), canvases.shape[2:], mode="bilinear")
        busy = augment.chance(0.55, count)
        canvases = torch.lerp(canvases, clutter, posed.canvases[:, 3:] * busy)
        front = torch.lerp(front, fill_hidden(PORTRAIT.crop(clutter, boxes), hidden.flip(3)), backdrop * busy)
        canvases = augment.degrade(augment.relight(canvases, 0.3), 0.15, 3)
    warp = sample(canvases, sources, "bicubic")
    if pairing.augment:
        marks = 1 + face * augment.complexion(count, warp.shape[2:])
        warp, front = warp * marks, front * marks
    pictures = torch.cat([PORTRAIT.crop(canvases, boxes, "bicubic"), warp, front], 3)
    pictures = augment.recolour(pictures, 0.6) if pairing.augment else pictures.clamp(0, 1)

    batch = dict(zip(("posed", "warp", "frontal"), pictures.chunk(3, 3), strict=True))
    batch |= {"hidden": hidden, "yaw": yaws, "face": face}
    batch |= {"posed_keypoints": PORTRAIT.from_source(posed.keypoints, boxes), "frontal_keypoints": shapes}
    if reverse:
        batch["to_front"] = PORTRAIT.from_source(sources.flatten(1, 2), boxes).view_as(sources)
        in_portrait = PORTRAIT.from_source(torch.stack([mesh.posed for mesh in meshes]), boxes)
        backward = (replace(mesh, posed=one).from_front() for mesh, one in zip(meshes, in_portrait, strict=True))
        batch["from_front"] = torch.stack(list(backward))
    return batch


def _kernel(a: Tensor, b: Tensor, reach_px: float) -> Tensor:
    return (-((torch.cdist(a, b) / reach_px) ** 2) / 2).clamp(min=-40).exp()


def _shape_noise(shapes: Tensor) -> Tensor:
    """Symmetric shifts (n, 68, 2) of about one pixel, which neighbouring keypoints share."""
    noise = F.normalize(_kernel(shapes, shapes, 18), dim=2) @ torch.randn_like(shapes)
    return (noise + layout.mirror(noise, 1)) * torch.rand(len(shapes), 1, 1) / 2**0.5


def _bend(shapes: Tensor, targets: Tensor) -> Tensor:
    """A smooth map (n, 160, 160, 2) that takes PORTRAIT points `shapes` (n, 68, 2) close to `targets`."""
    boxes = true_box(targets)
    cells = pixel_grid(_SIZE[1] // 4, _SIZE[0] // 4).view(1, -1, 2) * 4 + 1.5
    kernel = _kernel(shapes, shapes, 24) + 0.15 * torch.eye(layout.COUNT)
    amounts = torch.linalg.solve(kernel, PORTRAIT.from_source(targets, boxes) - shapes)
    flow = (_kernel(cells, shapes, 24) @ amounts).mT.unflatten(2, (_SIZE[0] // 4, -1))
    grid = pixel_grid(*_SIZE[::-1]) + F.interpolate(flow, _SIZE, mode="bilinear").permute(0, 2, 3, 1)
    return PORTRAIT.to_source(grid.flatten(1, 2), boxes).view_as(grid)


def _face_mask(shapes: Tensor) -> Tensor:
    """A soft ellipse over the face from forehead to chin."""
    low, high = shapes.amin(1)[:, None, None], shapes.amax(1)[:, None, None]
    radius = ((pixel_grid(*_SIZE[::-1]) - (low + high) / 2) / ((high - low) / 2)).norm(dim=-1)
    return ((1.35 - radius) / 0.3).clamp(0, 1)[:, None]
