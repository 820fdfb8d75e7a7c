"""Average several London training people, view by view, into the faces in demo/.

python -m scripts.pictures.make_composites DATA
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from alignment.geometry.canvas import to_picture, to_tensor
from alignment.geometry.frames import Frame
from alignment.geometry.maps import sample
from alignment.head.triangles import piecewise_affine
from ftgan.data.layouts import Photo
from ftgan.data.splits import read_splits
from ftgan.files.images import load_image
from ftgan.pipeline.stages.locate.locator import Locator

COMPOSITES = {
    "a": ("neutral", ["007", "010", "014", "019", "027", "083"]),
    "b": ("neutral", ["004", "017", "022", "026", "101", "121"]),
    "c": ("smiling", ["025", "042", "043", "061", "062", "096"]),
}
FRAME = Frame(350, 350, 1)
VIEWS = {90: "left_profile", 45: "left_quarter", 0: "front", -45: "right_quarter", -90: "right_profile"}


def average(locator: Locator, photos: Sequence[Photo]) -> Tensor:
    """Each face is warped to the group's mean shape, so that their features coincide."""
    images = [load_image(photo.path).resize((FRAME.width_px, FRAME.height_px)) for photo in photos]
    faces = [next(locator.faces(image, every=False)) for image in images]
    edge = FRAME.width_px - 1
    border = torch.cartesian_prod(*[torch.tensor([0, edge / 2, edge])] * 2)[[0, 1, 2, 3, 5, 6, 7, 8]]
    # Only the near half has anything to line up.
    near = faces[0].head.front[:, 0] * photos[0].yaw > -1e-3
    shapes = [torch.cat([face.keypoints[near], border]) for face in faces]
    mean = torch.stack(shapes).mean(0)
    sources = torch.stack([piecewise_affine(mean, shape, FRAME) for shape in shapes])
    return sample(torch.stack([*map(to_tensor, images)]), sources, "bicubic").mean(0)


def main(data: Path) -> None:
    locator = Locator(torch.device("cpu"))
    train = [photo for photo in read_splits([data], None)["train"] if photo.dataset == "london"]
    for name, (sitting, people) in COMPOSITES.items():
        for yaw, view in VIEWS.items():
            photos = [p for p in train if p.name in people and (p.sitting, p.yaw) == (sitting, yaw)]
            if len(photos) != len(people):
                sys.exit(f"Composite {name} needs the London training people {people}.")
            picture = to_picture(average(locator, photos)).crop((35, 30, 315, 310))
            picture.save(Path("demo") / f"{name}_{view}.jpg", quality=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
