"""MTCNN's three networks (Zhang et al., 2016), run on a batch of pictures at once."""

import math

import torch
import torch.nn.functional as F
from facenet_pytorch import ONet, PNet, RNet
from torch import Tensor, nn
from torchvision.ops import batched_nms, roi_align

from alignment.geometry.maps import constant

_WINDOW_PX, _WINDOW_STRIDE_PX = 12, 2
_PYRAMID_STEP = 0.709
# What a box must score to pass each network. MTCNN's last is 0.7, but below 0.8 patterns outnumber faces.
USUAL_THRESHOLDS = (0.6, 0.7, 0.8)
# The two small networks doubt a profile before a busy background. These leave the verdict to the last,
# which must then be surer than a cat's face makes it.
PATIENT_THRESHOLDS = (0.3, 0.2, 0.99)
_CROPS_AT_ONCE = 256


class _LogOdds(nn.Module):
    def forward(self, logits: Tensor) -> Tensor:
        return logits[:, 1] - logits[:, 0]


class Cascade(nn.Module):
    """Boxes are rows of (picture's number, left, top, right, bottom), counted from the picture's corner."""

    def __init__(self) -> None:
        super().__init__()
        self.propose, self.refine, self.confirm = PNet(), RNet(), ONet()
        # Probabilities round to 1, and chance would then pick the surest of a face's boxes.
        self.propose.softmax4_1 = self.refine.softmax5_1 = self.confirm.softmax6_1 = _LogOdds()
        # Max-pooling is several times as slow otherwise.
        self.to(memory_format=torch.channels_last)

    @torch.no_grad()
    def forward(
        self, pictures: Tensor, smallest_px: float, score_thresholds: tuple[float, ...] = USUAL_THRESHOLDS
    ) -> Tensor:
        """The boxes in uint8 pictures (n, 3, h, w), surest first, each followed by its confidence: (k, 6).

        One face may have several.
        """
        pictures = ((pictures - 127.5) / 128).contiguous()
        boxes = self._proposals(pictures, smallest_px, score_thresholds[0])
        for network, side_px, threshold in (
            (self.refine, 24, score_thresholds[1]),
            (self.confirm, 48, score_thresholds[2]),
        ):
            if not len(boxes):
                break
            boxes = _squared(boxes[:, :5])
            crops = (roi_align(pictures, few, side_px, 1, 2, aligned=True) for few in boxes.split(_CROPS_AT_ONCE))
            answers = [network(few) for few in crops]
            shifts, scores = torch.cat([one[0] for one in answers]), torch.cat([one[-1] for one in answers])
            passed = (scores.sigmoid() > threshold).nonzero()[:, 0]
            boxes = _best(boxes[passed], shifts[passed], scores[passed])
        return boxes

    def _proposals(self, pictures: Tensor, smallest_px: float, threshold: float) -> Tensor:
        """The windows of every scale are judged in one list, so that a GPU is waited for once."""
        size, scale = pictures.shape[2:], _WINDOW_PX / smallest_px
        level, answers, layouts, first = pictures, [], [], 0
        while min(size) * scale >= _WINDOW_PX:
            shape = [int(side * scale + 1) for side in size]
            level = F.interpolate(level, shape, mode="bilinear", antialias=True)
            shifts, scores = self.propose(level)
            answers.append(torch.cat([shifts, scores[:, None]], 1).flatten(2))
            layouts.append([first, scores.shape[2], size[1] / shape[1], size[0] / shape[0]])
            first, scale = first + answers[-1].shape[2], scale * _PYRAMID_STEP
        if not answers:
            return pictures.new_empty(0, 6)
        windows, table = torch.cat(answers, 2), constant(layouts, pictures.device)
        number, window = (windows[:, 4] >= math.log(threshold / (1 - threshold))).nonzero().T
        levels = (window[:, None] >= table[:, 0]).sum(1) - 1
        firsts, columns, stretch = table[levels].split([1, 1, 2], 1)
        cell = window[:, None] - firsts
        corner = torch.column_stack([cell % columns, cell // columns]) * _WINDOW_STRIDE_PX
        corners = torch.column_stack([corner, corner + _WINDOW_PX]) * stretch.repeat(1, 2)
        rows = torch.column_stack([number, corners, windows[number, :, window]])
        # Windows two steps apart overlap by exactly half.
        rows = rows[batched_nms(corners, rows[:, 9], number * len(table) + levels, 0.51)]
        return _best(rows[:, :5], rows[:, 5:9], rows[:, 9])


def _best(boxes: Tensor, shifts: Tensor, scores: Tensor) -> Tensor:
    """Drop near copies of surer boxes, and move the others' edges by `shifts` (k, 4), in box sizes.

    Each row gains its confidence.
    """
    kept = batched_nms(boxes[:, 1:], scores, boxes[:, 0].long(), 0.7)
    boxes = boxes[kept]
    boxes[:, 1:] += shifts[kept] * (boxes[:, 3:] - boxes[:, 1:3]).repeat(1, 2)
    return torch.column_stack([boxes, scores[kept].sigmoid()])


def _squared(boxes: Tensor) -> Tensor:
    centre, half = (boxes[:, 1:3] + boxes[:, 3:]) / 2, (boxes[:, 3:] - boxes[:, 1:3]).amax(1, keepdim=True) / 2
    return torch.column_stack([boxes[:, 0], centre - half, centre + half])
