"""How often `face covered` is right on CFP's profiles, for docs/accuracy.md.

python -m scripts.measure.covers CFP

cfp_covers.csv is model-labelled: a vision-language model looked at every profile, before the network was run on it.
It lists those with something on the face, and those where something only touches it or may. All others are clear.
"""

import sys
from collections import defaultdict
from pathlib import Path

from ftgan import Locator
from ftgan.data.splits import read_splits
from ftgan.files.images import load_photo
from ftgan.files.tables import read_table
from ftgan.pipeline.stages.locate.quality import Fault


def read_labels() -> dict[str, str]:
    """By the photo's path under Data/Images."""
    rows = read_table(Path(__file__).with_name("cfp_covers.csv"), ["image", "label"])
    return {row.text("image"): row.text("label") for row in rows}


def main(cfp: Path) -> None:
    locator, labels = Locator(), read_labels()
    for split in ("val", "test"):
        warned = defaultdict(list)
        for photo in read_splits([cfp], None)[split]:
            if not photo.frontal:
                face = locator.largest(load_photo(photo.path))
                label = labels.get("/".join(photo.path.parts[-3:]), "clear")
                warned[label].append(face is not None and Fault.COVERED in face.quality.faults)
        print(split, *(f"{label}: {sum(flags)} of {len(flags)} warned." for label, flags in sorted(warned.items())))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
