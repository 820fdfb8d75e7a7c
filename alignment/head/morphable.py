"""A dense head with shapes for people and expressions, and fitting it to a portrait.

It has `face3d`'s axes and units, with the origin between the eyes.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.layouts import COUNT, JAW
from alignment.geometry.maps import ramp, sample
from alignment.head.face3d import Pose, fit_camera

# How far a keypoint is trusted, how far its leftover error bends the mesh around it, and how firmly the mesh resists.
_KEYPOINT_NOISE, _BEND_REACH, _BEND_STIFFNESS = 0.04, 0.23, 0.05
_EXPRESSION_SPREAD = 0.5
# Hair is found along rays from between the eyes. It swells fully from the second distance from the face.
_RAYS, _RAY_STEPS, _RAY_LENGTH = 36, 48, 3.0
_SWELLING_RANGE, _SWOLLEN_FROM_FACE = (0.88, 1.45), (0.4, 1.2)


class FittedHead(NamedTuple):
    vertices: Tensor
    """(v, 3)."""
    in_portrait: Tensor
    """(v, 2): the pixel at which each falls."""
    crown: Tensor
    """(2,): a pixel in the hair above the forehead."""


class MorphableHead:
    def __init__(
        self, neutral: Tensor, identities: Tensor, expressions: Tensor, triangles: Tensor, keypoints: Tensor
    ) -> None:
        """Shapes (k, v, 3) are changes to `neutral` (v, 3). `keypoints` (68,) are vertices' numbers."""
        self.neutral, self.triangles, self.keypoints = neutral, triangles, keypoints
        self._shapes, self._identities = torch.cat([identities, expressions * _EXPRESSION_SPREAD]), len(identities)
        self._keypoint_shapes = self._shapes[:, keypoints]
        distances = torch.cdist(neutral, neutral[keypoints])
        pull = (-((distances / _BEND_REACH) ** 2) / 2).clamp(min=-20).exp()
        self._bending = pull @ torch.linalg.inv(pull[keypoints] + _BEND_STIFFNESS * torch.eye(COUNT))
        above_neck = ramp(neutral[:, 1], zero=1.3, one=0.6)
        # Hair makes the ears neither longer nor further back.
        ways = torch.stack([above_neck, ramp(neutral[:, 1], 0.0, -0.5), ramp(neutral[:, 2], 1.5, 2.2) * above_neck], 1)
        self._swelling = ramp(distances[:, JAW.stop :].amin(1, keepdim=True), *_SWOLLEN_FROM_FACE) * ways
        a, b, c = neutral[triangles].unbind(1)
        outward = torch.linalg.cross(b - a, c - a).repeat_interleave(3, 0)
        self.normals = F.normalize(torch.zeros_like(neutral).index_add(0, triangles.flatten(), outward))

    def fit(self, keypoints: Tensor, person: Tensor) -> FittedHead:
        """To a front's keypoints (68, 2) and its mask (1, 1, h, w). A front shows no depth, so that is random."""
        pose, amounts = self._fit_shapes(keypoints)
        vertices = self.neutral + (amounts @ self._shapes.flatten(1)).view(-1, 3)
        leftover = (keypoints - pose.project(vertices[self.keypoints])) / pose.scale
        vertices = vertices + self._bending @ leftover @ pose.rotation[:2]
        vertices, hair_height = self._swell(vertices, pose, person)
        return FittedHead(
            vertices, pose.project(vertices), pose.project(F.pad(0.2 - hair_height[None, None], (1, 1)))[0]
        )

    def _fit_shapes(self, keypoints: Tensor) -> tuple[Pose, Tensor]:
        drawn = F.pad(torch.randn(self._identities), (0, len(self._shapes) - self._identities))
        start = self.neutral[self.keypoints] + torch.einsum("m,mkd->kd", drawn, self._keypoint_shapes)
        pose, prior = fit_camera(start, keypoints), torch.eye(len(drawn)) * _KEYPOINT_NOISE**2
        for _ in range(2):
            basis = (self._keypoint_shapes @ pose.rotation[:2].T).flatten(1)
            residual = ((keypoints - pose.project(start)) / pose.scale).flatten()
            change = torch.linalg.solve(basis @ basis.T + prior, basis @ residual)
            pose = fit_camera(start + torch.einsum("m,mkd->kd", change, self._keypoint_shapes), keypoints)
        return pose, drawn + change

    def _swell(self, vertices: Tensor, pose: Pose, person: Tensor) -> tuple[Tensor, Tensor]:
        """The skull, moved out to the mask in each direction; and how far the hair reaches above the eyes."""
        flat = vertices @ pose.rotation[:2].T
        # Ray 0 points down, so that neither end of the list is in the hair.
        place = (torch.atan2(flat[:, 0], -flat[:, 1]) / math.tau + 0.5) * _RAYS
        bare = torch.full((_RAYS + 1,), 0.1).scatter_reduce(0, place.round().long(), flat.norm(dim=1), "amax")
        angles, along = torch.linspace(-math.pi, math.pi, _RAYS + 1), torch.linspace(0, _RAY_LENGTH, _RAY_STEPS)
        rays = torch.stack([angles.sin(), -angles.cos()], 1)[:, None] * along[:, None]
        on_person = (sample(person, (rays * pose.scale + pose.origin)[None])[0, 0] > 0.5) | (along < 1)
        ratios = (on_person.cumprod(1).sum(1) * along[1] / bare).clamp(*_SWELLING_RANGE)
        ratios = F.avg_pool1d(ratios[None], 3, 1, 1, count_include_pad=False)[0]
        ray = place.long().clamp(max=_RAYS - 1)
        sideways, top = torch.lerp(ratios[ray], ratios[ray + 1], place - ray), ratios[_RAYS // 2]
        # The front shows nothing of the hair at the back, which is taken to be half as thick as that on top.
        growth = torch.stack([sideways - 1, sideways - 1, ((top - 1) / 2).expand_as(sideways)], 1)
        return vertices * (1 + growth * self._swelling), top * bare[_RAYS // 2]
