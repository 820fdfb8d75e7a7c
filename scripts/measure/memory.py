"""Training's peak memory at HPID's size and at ten times that, for docs/training.md. Linux only.

python -m scripts.measure.memory HPID

Preparing 27,900 photos is slow, so 15 are prepared, and the others are copies with copied cache rows.
"""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from ftgan.data.layouts import read_photos
from ftgan.files.writing import stamp
from scripts.measure.scale import WATCHED, peak_megabytes, run_program

HPID_PHOTOS = 2790
STEPS = 100


def training_megabytes(rows: list[tuple[Path, str, float]], run: Path, steps: int) -> float:
    listed = run.with_suffix(".csv")
    listed.write_text("image,person,yaw\n" + "".join(f"{path},{person},{yaw}\n" for path, person, yaw in rows))
    options = "train", "frontalizer", listed, "-o", run, "--preset", "tiny", "--steps", steps
    return peak_megabytes(run_program(WATCHED, *options)[1])


def main(hpid: Path) -> None:
    views = [photo for photo in read_photos(hpid) if (photo.tilt, photo.sitting) == (0, "1") and photo.yaw % 45 == 0]
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        training_megabytes([(photo.path, photo.name, photo.yaw) for photo in views[:15]], folder / "seed", 1)
        for count in (HPID_PHOTOS, 10 * HPID_PHOTOS):
            run, rows = folder / str(count), []
            run.mkdir()
            with closing(sqlite3.connect(shutil.copy(folder / "seed" / "crops.sqlite", run))) as cache, cache:
                for number in range(count):
                    photo = views[number % 15]
                    path = Path(shutil.copy(photo.path, run / f"{number}.jpg"))
                    cache.execute(
                        "INSERT INTO crops SELECT ?, replace(stamp, ?, ?), keypoints, canvas, backdrop "
                        "FROM crops WHERE path = ?",
                        (bytes(path), stamp(photo.path), stamp(path), bytes(photo.path)),
                    )
                    rows.append((path, f"p{number // 5}", photo.yaw))
            print(f"{count} photos: {training_megabytes(rows, run, STEPS):.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
