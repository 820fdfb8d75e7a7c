"""The start-up and scale figures of docs/speed.md. Linux only, and on a quiet machine.

python -m scripts.measure.scale LONDON
"""

import re
import statistics
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from ftgan.benchmark.speed.scenes import phone_photos
from ftgan.data.layouts import read_photos

# Runs the command line, then prints what the system knows of the process.
WATCHED = "import atexit, ftgan.cli; atexit.register(lambda: print(open('/proc/self/status').read())); ftgan.cli.main()"


def run_program(program: str, *arguments: object) -> tuple[float, str]:
    """The seconds that a Python program takes, and what it prints."""
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", program, *map(str, arguments)], text=True)
    return time.perf_counter() - start, printed


def peak_megabytes(printed: str) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", printed)[0]) * 1024 / 1e6


def one_photo(path: Path, folder: Path) -> tuple[object, ...]:
    return "frontalize", path, "-o", mkdtemp(dir=folder)


def main(london: Path) -> None:
    views = [photo.path for photo in read_photos(london) if not photo.frontal]
    with TemporaryDirectory() as name:
        folder = Path(name)
        first = run_program(
            f"import os; os.environ['XDG_CACHE_HOME'] = {name!r}; {WATCHED}", *one_photo(views[0], folder)
        )
        print(f"one photo, the first time: {first[0]:.1f} s")
        rounds = [
            (
                run_program(WATCHED, "--help")[0],
                run_program("import torch, torchvision")[0],
                run_program(WATCHED, *one_photo(views[0], folder))[0],
                run_program(WATCHED, "verify", views[0], views[0])[0],
            )
            for _ in range(3)
        ]
        for title, seconds in zip(("--help", "imports", "one photo", "verify"), zip(*rounds, strict=True), strict=True):
            print(f"{title}: {statistics.median(seconds):.2f} s")
        for count in (200, 2000):
            (photos := folder / str(count)).mkdir()
            for number, path in zip(range(count), cycle(views)):
                (photos / f"{number}.jpg").symlink_to(path)
            spent, printed = run_program(WATCHED, "frontalize", photos, "-o", folder / f"out-{count}")
            print(f"{printed.splitlines()[0]} {spent:.0f} s, {peak_megabytes(printed):.0f} MB")
        large = folder / "large"
        large.mkdir()
        phone_photos(views[:40], large)
        for command in (
            ("frontalize", large, "-o", folder / "out"),
            ("identify", views[0].parent, large, "-o", folder / "a.csv"),
        ):
            printed = run_program(WATCHED, *command)[1]
            print(f"{command[0]}, 40 photos of 12 megapixels: {peak_megabytes(printed):.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
