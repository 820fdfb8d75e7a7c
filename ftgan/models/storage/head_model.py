"""Reading ICT-FaceKit's head, with which training turns portraits. It is not bundled."""

from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from alignment.geometry.layouts import EYES, MOUTH
from alignment.head.morphable import MorphableHead
from ftgan.errors import ModelFileError
from ftgan.models.storage.downloads import model_folder

REPOSITORY = "https://github.com/ICT-VGL/ICT-FaceKit"
_NEUTRAL = "generic_neutral_mesh.obj"
_MOST_IDENTITIES = 40
_EXPRESSIONS = (
    "browInnerUp_?.obj", "eyeBlink_?.obj", "jawOpen.obj", "mouthLowerDown_?.obj", "mouthPucker.obj",
    "mouthSmile_?.obj", "mouthStretch_?.obj", "mouthUpperUp_?.obj",
)  # fmt: skip
# The face, head and neck, and the two eyeballs.
_USED_VERTICES = (range(11248), range(21451, 22221), range(23021, 23791))
KEYPOINT_VERTICES = (
    1225, 1888, 1052, 367, 1719, 1722, 2199, 1447, 966, 3661, 4390, 3927, 3924, 2608, 3272, 4088, 3443,
    268, 493, 1914, 2044, 1401, 3615, 4240, 4114, 2734, 2509, 978, 4527, 4942, 4857, 1140, 2075, 1147, 4269, 3360,
    1507, 1542, 1537, 1528, 1518, 1511, 3742, 3751, 3756, 3721, 3725, 3732,
    5708, 5695, 2081, 0, 4275, 6200, 6213, 6346, 6461, 5518, 5957, 5841, 5702, 5711, 5533, 6216, 6207, 6470, 5517, 5966,
)  # fmt: skip
# Triangles of keypoints that close the mouth.
_MOUTH_TRIANGLES = ((60, 67, 61), (61, 67, 66), (61, 66, 62), (62, 66, 65), (62, 65, 63), (63, 65, 64))


def find_head(folder: Path | None) -> Path:
    """The folder that holds the meshes, given that or a clone of the repository."""
    folder = folder or model_folder() / "ICT-FaceKit"
    for place in (folder / "FaceXModel", folder):
        if (place / _NEUTRAL).is_file():
            return place
    raise ModelFileError(
        f"Turning portraits needs a 3D head, and {folder} holds none. Run: git clone {REPOSITORY} {folder}"
        " (or name a clone with --head)."
    )


@cache
def load_head(meshes: Path) -> MorphableHead:
    used = torch.tensor([number for part in _USED_VERTICES for number in part])
    neutral, keypoints = _vertices(meshes / _NEUTRAL, used), torch.tensor(KEYPOINT_VERTICES)
    eyes = neutral[keypoints[EYES]].mean(0)
    # The files' y points up, and their z towards the camera.
    to_units = torch.tensor([1, -1, -1]) / (eyes[1] - neutral[keypoints[MOUTH], 1].mean())

    def shapes(files: list[Path]) -> Tensor:
        if not files:
            raise ModelFileError(f"{meshes} lacks the identity or expression shapes of {REPOSITORY}.")
        return torch.stack([(_vertices(file, used) - neutral) * to_units for file in files])

    identities = shapes(sorted(meshes.glob("identity*.obj"))[:_MOST_IDENTITIES])
    expressions = shapes(sorted(file for pattern in _EXPRESSIONS for file in meshes.glob(pattern)))
    triangles = torch.cat([_triangles(meshes / _NEUTRAL, used), keypoints[torch.tensor(_MOUTH_TRIANGLES)]])
    return MorphableHead((neutral - eyes) * to_units, identities, expressions, triangles, keypoints)


def _vertices(file: Path, used: Tensor) -> Tensor:
    try:
        with file.open(encoding="utf-8-sig") as lines:
            rows = islice((line for line in lines if line.startswith("v ")), int(used[-1]) + 1)
            return torch.from_numpy(np.loadtxt(rows, np.float32, usecols=(1, 2, 3)))[used]
    except (ValueError, IndexError):
        raise ModelFileError(f"{file} is damaged, or is not a mesh of {REPOSITORY}.") from None


def _triangles(file: Path, used: Tensor) -> Tensor:
    """Those among the used vertices, numbered as they are."""
    new_numbers = {old + 1: new for new, old in enumerate(used.tolist())}
    lines = (line.split() for line in file.read_text(encoding="utf-8-sig").splitlines() if line.startswith("f "))
    faces = ([new_numbers.get(int(corner.split("/")[0])) for corner in words[1:]] for words in lines)
    return torch.tensor(
        [(face[0], face[i], face[i + 1]) for face in faces if None not in face for i in range(1, len(face) - 1)]
    )
