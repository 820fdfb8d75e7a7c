"""Who a guide sees in a photo."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.maps import sample, to_device
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.warp import levelled
from recognition.interface import Guide


def identities(guide: Guide, faces: Sequence[Located], mirrored_from_degrees: float = 0) -> Tensor:
    """(n, d), of unit length: each face's embedding.

    For a face that is turned by at least these degrees, that of its mirror image is added. That takes as long again,
    and is a little surer.
    """
    if guide.reads_keypoints:
        canvases = torch.cat([face.canvas for face in faces])
        rectangles = to_device(torch.stack([face.canvas_rectangle for face in faces]), guide.device)
    else:
        canvases, rectangles = levelled(faces)
    keypoints = to_device(torch.stack([face.head.keypoints for face in faces]), guide.device)
    crops = guide_crops(guide, canvases, rectangles, keypoints)
    embeddings = guide.describe(crops)
    if turned := [place for place, face in enumerate(faces) if abs(face.yaw) >= mirrored_from_degrees]:
        embeddings[turned] += guide.describe(crops[turned].flip(3))
    return F.normalize(embeddings)


def guide_crops(guide: Guide, canvases: Tensor, rectangles: Tensor, keypoints: Tensor) -> Tensor:
    """What the guide reads of faces with these rectangles (n, 4) and keypoints (n, 68, 2) in their canvases."""
    return sample(canvases, guide.crop_grids(guide.crop_transforms(rectangles, keypoints)))
