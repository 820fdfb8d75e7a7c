"""Store what the bundled models make of a few composites, for the test that holds them to it.

python -m scripts.pin_pictures

Run it only when pictures are meant to change, and look at the new ones.
"""

import json
from pathlib import Path

from ftgan import Frontalizer

PINNED = Path("tests/pipeline/pinned")
CASES = [
    ("align", "c_right_quarter"),
    ("warp", "a_right_quarter"),
    ("gan", "b_front"),
    ("gan", "b_left_quarter"),
    ("gan", "c_right_profile"),
]


def main() -> None:
    PINNED.mkdir(parents=True, exist_ok=True)
    for method, photo in CASES:
        frontalizer = Frontalizer(method, device="cpu")
        (face,) = frontalizer(f"demo/{photo}.jpg")
        face.image.save(PINNED / f"{method}-{photo}.png", optimize=True)
        facts = {"yaw": round(face.yaw, 2), "keypoints": face.keypoints.astype(float).round(2).tolist()}
        (PINNED / f"{method}-{photo}.json").write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    main()
