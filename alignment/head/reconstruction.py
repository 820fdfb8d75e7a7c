"""Recovering the generic 3D face from keypoints in several views of each person."""

from collections.abc import Sequence

import torch
from torch import Tensor

from alignment.geometry import layouts
from alignment.geometry.boxes import CENTRE_BELOW_EYES, true_box
from alignment.geometry.frames import UNITS
from alignment.head.face3d import STORED_FRONT, Face3D, Face3DArchitecture, fit_camera

# How far behind the eyes the origin lies, in eye-to-mouth distances: about the middle of what a profile shows.
ORIGIN_BEHIND_EYES = 0.6


def reconstruct(
    sittings: Sequence[Tensor], yaws: Sequence[Tensor], architecture: Face3DArchitecture, rounds: int
) -> Face3D:
    """Each sitting is (views, 68, 2) keypoints of one person with one expression.

    Its nominal `yaws` (views,), in degrees, only give the first guess of the cameras.
    """
    views = torch.cat([UNITS.from_source(points, true_box(points)) for points in sittings])
    radians = torch.cat(list(yaws)).deg2rad()
    axes = torch.zeros(len(views), 2, 3)
    axes[:, 0, 0], axes[:, 0, 2], axes[:, 1, 1] = radians.cos(), radians.sin(), 1
    mean = _normalise(_triangulate(views, axes, torch.zeros(layouts.COUNT, 3)))
    shapes = mean.expand(len(sittings), -1, -1)
    for _ in range(rounds):
        shapes = torch.stack([_refit(shape, points, mean) for shape, points in zip(shapes, sittings, strict=True)])
        mean = _normalise(shapes.mean(0))
    shapes = torch.stack([_superimpose(shape, mean) for shape in shapes])

    face = Face3D(architecture)
    _, sizes, directions = torch.linalg.svd((shapes - shapes.mean(0)).flatten(1), full_matrices=False)
    modes = (directions * sizes[:, None] / len(shapes) ** 0.5)[: architecture.modes]
    face.mean.copy_(shapes.mean(0))
    face.modes[: len(modes)] = modes.view(-1, layouts.COUNT, 3)
    return face


def fit_fronts(face: Face3D, sittings: Sequence[Tensor], fronts: Sequence[Tensor], ridge: float) -> None:
    """Set `face.to_front` by ridge regression, from each sitting's views (n, 68, 2) to its front (68, 2)."""
    features, targets = [], []
    for views, front in zip(sittings, fronts, strict=True):
        front = STORED_FRONT.from_source(front[None], true_box(front[None]))[0]
        symmetric = (front + layouts.mirror(front, STORED_FRONT.width_px)) / 2
        # Every sitting counts equally, however many views it has.
        weight = len(views) ** -0.5
        features += [weight * face.features(view, face.fit(view)) for view in views]
        targets += [weight * symmetric.flatten()] * len(views)
    x, y = torch.stack(features).double(), torch.stack(targets).double()
    penalty = torch.eye(x.shape[1]) * ridge
    penalty[0, 0] = 0
    face.to_front.copy_(torch.linalg.solve(x.T @ x + penalty, x.T @ y))


def _refit(shape: Tensor, views: Tensor, mean: Tensor) -> Tensor:
    poses = [fit_camera(shape, view) for view in views]
    scales, axes = torch.stack([pose.scale for pose in poses]), torch.stack([pose.rotation[:2] for pose in poses])
    return _superimpose(_triangulate(views / scales[:, None, None], axes, mean), mean)


def _triangulate(views: Tensor, axes: Tensor, prior: Tensor) -> Tensor:
    """The symmetric shape that cameras (n, 2, 3) see as views (n, 68, 2); `prior` settles what they leave open."""
    normal = torch.einsum("nia,nib->ab", axes, axes) + 0.1 * torch.eye(3)
    seen = torch.einsum("nia,nki->ka", axes, views - views.mean(1, keepdim=True)) + 0.1 * (prior - prior.mean(0))
    shape = torch.linalg.solve(normal, seen.T).T
    return (shape + shape[layouts.MIRRORED] * torch.tensor([-1, 1, 1])) / 2


def _superimpose(shape: Tensor, mean: Tensor) -> Tensor:
    """Scale, tilt and shift one symmetric shape onto another."""
    a, b = shape - shape.mean(0), mean - mean.mean(0)
    u, _, vh = torch.linalg.svd(a.T @ b)
    return a @ u @ vh * b.norm() / a.norm() + mean.mean(0)


def _normalise(shape: Tensor) -> Tensor:
    eyes = shape[layouts.EYES].mean(0)
    unit = shape[layouts.MOUTH, 1].mean() - eyes[1]
    return (shape - eyes) / unit - torch.tensor([0, CENTRE_BELOW_EYES, ORIGIN_BEHIND_EYES])
