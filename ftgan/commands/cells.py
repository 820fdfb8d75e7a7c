"""The cells that describe a face, alike in every command's table."""

from collections.abc import Sequence

BOX_COLUMNS = ("x", "y", "width", "height")


def face_cells(box: Sequence[int], quality: float, **degrees: float) -> dict[str, object]:
    # The sum turns -0.0 into 0.0.
    angles = {name: round(angle, 1) + 0 for name, angle in degrees.items()}
    return {**dict(zip(BOX_COLUMNS, box, strict=True)), **angles, "quality": round(quality, 3)}
