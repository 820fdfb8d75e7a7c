"""Composites with keypoint labels, in each format that is read. `conftest` shares these fixtures."""

from pathlib import Path

import numpy as np
import pytest

from ftgan.files.images import load_image

DEMO = Path(__file__).parent.parent / "demo"
NAMES = ["a_front", "a_left_quarter", "b_front", "b_right_quarter"]


@pytest.fixture(scope="session")
def points(frontalizer):
    return {name: frontalizer(DEMO / f"{name}.jpg")[0].keypoints.astype(float).round(2) for name in NAMES}


def write_pts(path, points):
    rows = "".join(f"{x} {y}\n" for x, y in points)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"version: 1\nn_points:  {len(points)}\n{{\n{rows}}}\n")


@pytest.fixture
def w300(folder, points):
    root = folder({f"{name}.jpg": name for name in NAMES}, "300w")
    for name, own in points.items():
        write_pts(root / f"{name}.pts", own + 1)
    return root


@pytest.fixture
def imm(folder, points):
    """With iBUG's first 58 points standing in for IMM's."""
    stems = dict(zip(["01-1m", "01-3m", "02-1f", "02-4f"], NAMES, strict=True))
    root = folder({f"{stem}.jpg": name for stem, name in stems.items()}, "imm")
    for stem, name in stems.items():
        shares = (points[name][:58] + 0.5) / 280
        rows = "".join(f"0 \t4 \t{x:.8f} \t{y:.8f} \t{i} \t{i} \t{i} \t0.0 \t0.0\n" for i, (x, y) in enumerate(shares))
        (root / f"{stem}.asf").write_text(f"####\n#\n\n# number of points\n58\n\n#\n{rows}\n# host image\n{stem}.bmp\n")
    return root


@pytest.fixture
def bioid(tmp_path, points):
    (root := tmp_path / "bioid").mkdir()
    for number, (name, own) in enumerate(points.items()):
        load_image(DEMO / f"{name}.jpg").convert("L").save(root / f"BioID_{number:04}.pgm")
        twenty = np.array([own[36:42].mean(0), own[42:48].mean(0), own[48], own[54], *own[17:27], own[30], *own[6:11]])
        write_pts(root / "points_20" / f"bioid_{number:04}.pts", twenty)
    return root


def table(points, count, delimiter=","):
    lines = [["image", *(f"{axis}{i}" for i in range(count) for axis in "xy")]]
    lines += [[f"{name}.jpg", *map(str, own[-count:].ravel())] for name, own in points.items()]
    return "".join(delimiter.join(line) + "\n" for line in lines)
