"""The alignment in front of DeepFace."""

from conftest import DEMO

from alignment.head.mesh import Head
from ftgan.files.images import load_image
from ftgan.matching.deepface import aligned_faces, alignment_maps


def test_3d_alignment_brings_a_side_view_nearer_its_front_than_2d(frontalizer):
    def aligned(view, alignment):
        face = frontalizer.locator.largest(load_image(DEMO / f"a_{view}.jpg"))
        return aligned_faces(face.canvas, alignment_maps(Head.stack([face.head]), alignment))

    differences = {way: (aligned("front", way) - aligned("left_quarter", way)).abs().mean() for way in ("2d", "3d")}
    assert aligned("front", "3d").shape == (1, 3, 152, 152)
    assert differences["3d"] < 0.7 * differences["2d"]
