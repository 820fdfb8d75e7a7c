"""The whole pipeline as one graph: from a photo to the picture of its largest upright face.

It calls the stages' own tensor code. What it leaves out are the retries that `Locator` puts around them.
"""

from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alignment.detection.aligner import BoxAligner
from alignment.detection.rectangles import first_guesses
from alignment.geometry.canvas import extents_in_canvases, rectangles_in_canvases, to_levels
from alignment.geometry.frames import CANVAS
from alignment.geometry.maps import constant, per_picture
from ftgan.export.cutting import cut_canvas, photo_size
from ftgan.export.searching import largest_face
from ftgan.export.writing import check_name, write_model
from ftgan.models.graphs.exporter import to_onnx
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.people.identities import guide_crops
from ftgan.pipeline.stages.locate.quality import Fault, has_fault, quality_score
from ftgan.pipeline.stages.warp import Warped

# Where there is no face, the stages run on this rectangle, and their row is dropped.
_NO_FACE_RECTANGLE = (0, 0, 32, 32)
_EXAMPLE_SHAPE = (90, 120, 3)


class Outputs(NamedTuple):
    """Each has one row, or none."""

    picture: Tensor
    box: Tensor
    keypoints: Tensor
    yaw: Tensor
    quality: Tensor
    synthesized: Tensor


class WholePipeline(nn.Module):
    def __init__(self, frontalizer: Frontalizer) -> None:
        super().__init__()
        assert frontalizer.painter
        self._cascade, self._reader = frontalizer.locator.detector.cascade, frontalizer.locator.reader
        self._painter, self._refiner = frontalizer.painter, frontalizer.refiner
        # Not every runtime has float64, and one face has no batch to depend on.
        self._reader.face3d.float()

    @torch.no_grad()
    def forward(self, photo: Tensor) -> Outputs:
        """`photo` is uint8 RGB, (h, w, 3)."""
        rectangles, confidences = largest_face(self._cascade, photo).split(4, dim=1)
        rectangles = torch.where(confidences > 0, rectangles, constant(_NO_FACE_RECTANGLE))
        heights_px = rectangles[:, 3]
        boxes = self._aligned(photo, first_guesses(rectangles, heights_px, torch.zeros(1)))

        canvases, windows = cut_canvas(photo, boxes)
        extents = extents_in_canvases(photo_size(photo)[None], windows)
        heads, severities, covers = self._reader.read(
            canvases, CANVAS.box_from_source(boxes, windows), extents, heights_px
        )

        frame, mesh = self._painter.frame, heads.mesh(torch.float32)
        warped = Warped.of(frame, canvases, extents, covers, heads, mesh, heads.pose.yaws)
        views = self._painter.inputs(warped)
        pictures = self._painter.turned(frame, views, views)[0].clamp(0, 1)
        if self._refiner:
            guide = self._refiner.guide
            crops = guide_crops(guide, canvases, rectangles_in_canvases(rectangles, windows), heads.keypoints)
            identities = F.normalize(guide.describe(crops) + guide.describe(crops.flip(3)))
            pictures = self._refiner(pictures, frame, heads.front, identities, warped.yaws)
        pictures = torch.where(per_picture(warped.turned), pictures, self._painter.unturned(warped, views))

        rows = ((confidences[:, 0] > 0) & ~has_fault(severities, Fault.NO_FACE)).nonzero()[:, 0]
        keypoints, quality = (
            CANVAS.to_source(heads.keypoints, windows),
            quality_score(severities.unbind(1), warped.yaws),
        )
        outputs = to_levels(pictures), rectangles, keypoints, warped.yaws, quality, warped.turned
        return Outputs(*(values.index_select(0, rows) for values in outputs))

    def _aligned(self, photo: Tensor, boxes: Tensor) -> Tensor:
        canvases, windows = cut_canvas(photo, boxes, BoxAligner.CANVAS_SHRINK)
        return CANVAS.box_to_source(self._reader.align(canvases, CANVAS.box_from_source(boxes, windows)), windows)


def export_pipeline(out: Path, model: Path | None = None, keypoints: str | None = None, refine: bool = False) -> None:
    check_name(out)
    frontalizer = Frontalizer(model=model, keypoints=keypoints, refine=refine, device="cpu")
    pipeline, photo = WholePipeline(frontalizer).eval(), torch.zeros(_EXAMPLE_SHAPE, dtype=torch.uint8)
    # The mesh is triangulated at its first use, which takes real values.
    pipeline(photo)
    exported = to_onnx(pipeline, {"photo": photo}, Outputs._fields, {"photo": {0: "height", 1: "width"}})
    for output in exported.graph.output:
        output.type.tensor_type.shape.dim[0].dim_param = "faces"
    write_model(out, exported, frontalizer.digest)
