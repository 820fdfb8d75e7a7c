"""Draw the bundled sheet of photos that sets the ranges of the int8 graphs, from the composites in demo/.

python -m scripts.pictures.draw_samples
"""

from pathlib import Path

import torch
import torch.nn.functional as F

from alignment.geometry.canvas import to_picture, to_tensors
from ftgan.files.images import load_image
from ftgan.models.graphs.sample_photos import SHEET
from ftgan.training.faces import augment

_SIDE_PX, _COUNT = 224, 12


def main() -> None:
    torch.manual_seed(0)
    files = sorted(Path("demo").glob("*.jpg"))[-_COUNT:]
    photos = to_tensors([load_image(file).resize((_SIDE_PX, _SIDE_PX)) for file in files])
    backdrop = (photos - photos[..., :1, :1]).abs().amax(1, keepdim=True) < 0.06
    busy = F.avg_pool2d(backdrop.float(), 3, 1, 1) * augment.chance(0.75, _COUNT)
    photos = torch.lerp(photos, augment.clutter(_COUNT, photos.shape[2:]), busy)
    photos = augment.recolour(augment.relight(augment.occlude_few(photos, 0.3), 0.5), 1.0)
    # An average of faces is smoother than any face, and flatly lit.
    detail = photos - F.avg_pool2d(photos, 5, 1, 2, count_include_pad=False)
    photos = 0.5 + (photos + 2 * detail - 0.5) * augment.uniform(0.9, 1.5, _COUNT, 1, 1, 1)
    to_picture(torch.cat(list(augment.degrade(photos.clamp(0, 1), 0.2, 3)), 2)).save(SHEET, quality=85)


if __name__ == "__main__":
    main()
