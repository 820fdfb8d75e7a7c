"""The common case of locating, as plain tensor code: from the canvases around detections to all that is known of them.

Nothing here branches on a value, so the CPU, a GPU and the exported pipeline all run this one definition.
"""

import os
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from alignment.animals import ANIMAL_FRAME, AnimalClassifier
from alignment.covers import CoverNetwork, cover_crops, cover_masks, covered_shares
from alignment.detection.aligner import BoxAligner
from alignment.geometry.boxes import true_box
from alignment.geometry.maps import per_picture
from alignment.head.face3d import Face3D
from alignment.head.mesh import Head
from alignment.keypoints.hourglass import Hourglass
from alignment.quality import QualityNetwork, quality_crops
from ftgan.models.graphs.recipe import RESNET_INT8, Quantization, Recipe
from ftgan.models.graphs.runner import Runner
from ftgan.models.storage.keypoints import load_68_points
from ftgan.models.storage.weights import load_model
from ftgan.pipeline.stages.locate.quality import Fault, assess, has_fault, measure_exposure
from ftgan.runtime.stopwatch import Stopwatch

_HOURGLASS = Recipe("read", Quantization(float_layers=("head",), tolerance=0.03))


class Reading(NamedTuple):
    """Of a batch of faces, in their canvases."""

    heads: Head
    severities: Tensor
    """(n, faults): how bad each `Fault` is, in that class's order."""
    covers: Tensor
    """(n, 1, 32, 32), around the heads' boxes: 1 on what is in the way. All 0 unless a face counts as covered."""


class FaceReader:
    """Holds the networks after the detector. `keypoints` and `aligner` replace the bundled models."""

    def __init__(
        self, device: torch.device, keypoints: str | os.PathLike[str] | None = None, aligner: Path | None = None
    ) -> None:
        boxes, points = load_model(BoxAligner, aligner), load_68_points(os.fspath(keypoints) if keypoints else None)
        face3d, judge = load_model(Face3D), load_model(QualityNetwork)
        covers, animals = load_model(CoverNetwork), load_model(AnimalClassifier)
        models = boxes, points, face3d, judge, covers, animals
        for model in models:
            model.network.to(device)
        self.digest = "-".join(model.digest for model in models)
        self.people = frozenset().union(*(model.people for model in models))
        self.stopwatch, self._own_keypoints = Stopwatch(), bool(keypoints)

        self.aligner, self.keypoints, self.face3d = boxes.network, points.network, face3d.network
        self.aligner_steps = [Runner(self.aligner, boxes.digest, Recipe(one)) for one in ("coarse_step", "fine_step")]
        self.keypoint_runner = Runner(self.keypoints, points.digest, _HOURGLASS)
        self.judge = Runner(judge.network, judge.digest, Recipe(int8=RESNET_INT8))
        # A MobileNet loses much in int8, and gains little.
        self.covers, self.animals = Runner(covers.network, covers.digest), Runner(animals.network, animals.digest)

    def graph_runners(self) -> list[Runner]:
        """Those that gain from a graph. Of the keypoint networks, only the hourglass has been tried in int8."""
        hourglass = [self.keypoint_runner] if isinstance(self.keypoints, Hourglass) else []
        return [*self.aligner_steps, *hourglass, self.judge, self.covers, self.animals]

    def align(self, small_canvases: Tensor, boxes: Tensor) -> Tensor:
        """Correct one box (n, 4) on each canvas. The canvases are reduced by the aligner's CANVAS_SHRINK."""
        return self.aligner(small_canvases, boxes, self.aligner_steps)

    @torch.no_grad()
    def read(self, canvases: Tensor, boxes: Tensor, extents: Tensor, heights_px: Tensor) -> Reading:
        """`boxes` (n, 4) are the aligner's, and `extents` (n, 2, 2) the photos' corners, both in the canvases.

        `heights_px` (n,) are those of the faces in their photos.
        """
        with self.stopwatch("keypoints"):
            points = self.keypoints.locate(canvases, boxes, self.keypoint_runner)
        with self.stopwatch("3D fit"):
            heads = Head.fit(self.face3d, points.to(self.face3d.mean.dtype))
            head_boxes, pitches = heads.pose.box.float(), heads.pose.pitches.float()
        with self.stopwatch("quality"):
            # However poor a user's own keypoints are, a face stays a face.
            judged = boxes if self._own_keypoints else true_box(points)
            covers = cover_masks(self.covers(cover_crops(canvases, head_boxes)))
            severities = assess(
                findings=self.judge(quality_crops(canvases, judged)).sigmoid(),
                exposure=measure_exposure(canvases, points, extents),
                pitches=pitches,
                heights_px=heights_px,
                covered_shares=covered_shares(covers, head_boxes, points),
                animal_scores=self.animals(ANIMAL_FRAME.crop(canvases, judged)),
            )
        return Reading(heads, severities, covers * per_picture(has_fault(severities, Fault.COVERED)))
