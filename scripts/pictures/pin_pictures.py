"""Store what the bundled models make of a few composites, for the test that holds them to it.

python -m scripts.pictures.pin_pictures

A picture is only stored anew under a new digest, so pictures can't change while caches and thresholds take them for
the same. Look at the new ones.
"""

import json
import os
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
    # int8 rounds a little differently from one computer to the next.
    os.environ["FTGAN_FLOAT32"] = "1"
    PINNED.mkdir(parents=True, exist_ok=True)
    for method, photo in CASES:
        frontalizer = Frontalizer(method, device="cpu")
        (face,) = frontalizer(f"demo/{photo}.jpg")
        picture_file, facts_file = (PINNED / f"{method}-{photo}.{suffix}" for suffix in ("png", "json"))
        if facts_file.exists() and json.loads(facts_file.read_text()).get("digest") == frontalizer.digest:
            print(f"Kept {picture_file}: the digest is the same. If the code changed it, raise RENDERING.")
            continue
        face.image.save(picture_file, optimize=True)
        keypoints = face.keypoints.astype(float).round(2).tolist()
        facts = {"digest": frontalizer.digest, "yaw": round(face.yaw, 2), "keypoints": keypoints}
        facts_file.write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    main()
