"""The cells that describe a face, alike in every command's table."""

import json
from collections.abc import Mapping, Sequence
from pathlib import PurePath

import numpy as np

BOX_COLUMNS = ("x", "y", "width", "height")


def face_cells(box: Sequence[int], quality: float, **degrees: float) -> dict[str, object]:
    # The sum turns -0.0 into 0.0.
    angles = {name: round(angle, 1) + 0 for name, angle in degrees.items()}
    return {**dict(zip(BOX_COLUMNS, box, strict=True)), **angles, "quality": round(quality, 3)}


def keypoints_cell(keypoints: np.ndarray | None) -> list[list[float]] | None:
    return None if keypoints is None else keypoints.astype(float).round(1).tolist()


def print_json_line(row: Mapping[str, object], columns: Sequence[str]) -> None:
    """Every line has the same keys: the columns, and then the keypoints. An empty cell is null."""
    cells = {name: None if row.get(name, "") == "" else row[name] for name in (*columns, "keypoints")}
    print(json.dumps(cells, default=PurePath.as_posix), flush=True)
