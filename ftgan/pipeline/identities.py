"""Who a guide sees in a photo."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.maps import sample
from ftgan.pipeline.locate import Located
from ftgan.pipeline.warp import levelled
from recognition.interface import Guide


def identities(guide: Guide, faces: Sequence[Located], mirrored_too: bool = True) -> Tensor:
    """(n, d), of unit length: each face's embedding. With that of its mirror image added, it is a little surer."""
    if guide.reads_keypoints:
        canvases = torch.cat([face.canvas for face in faces])
        rectangles = torch.stack([face.canvas_rectangle for face in faces]).to(guide.device, non_blocking=True)
    else:
        canvases, rectangles = levelled(faces)
    keypoints = torch.stack([face.head.keypoints for face in faces]).to(guide.device, non_blocking=True)
    crops = sample(canvases, guide.crop_grids(guide.crop_transforms(rectangles, keypoints)))
    embeddings = guide.describe(crops)
    return F.normalize(embeddings + guide.describe(crops.flip(3))) if mirrored_too else embeddings
