"""The times of large pictures, combining and video in docs/speed.md: through the command, Python and HTTP.

python -m scripts.measure.large_pictures LONDON

The command's time is that of its work, after the models are loaded. It needs the web and video extras, and a quiet
machine.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

import av
import requests
from PIL import Image, ImageOps

from ftgan import Frontalizer
from ftgan.benchmark.speed.scenes import phone_photos
from ftgan.commands.frontalize.run import Request, frontalize_folder
from ftgan.data.layouts import read_photos
from ftgan.files.images import load_image
from ftgan.pipeline.options import Format

_INPUTS, _VIEWS_COMBINED = 6, 4
_CLIP_SIZE, _CLIP_SECONDS, _FRAMES_A_SECOND = (1920, 1080), 20, 30
# Each photo is shrunk by this much within its 12 megapixels, for a face of a more usual size.
_SMALLER = 3


class Task(NamedTuple):
    name: str
    options: dict[str, Any]
    inputs: Sequence[Sequence[Path]]
    """The files of each call. Several are combined."""


def through_the_command(frontalizer: Frontalizer, folder: Path, files: Sequence[Path]) -> None:
    source, combine = Path(mkdtemp(dir=folder)), len(files) > 1
    (place := source / "person").mkdir()
    for file in files:
        (place / file.name).symlink_to(file)
    frontalize_folder(frontalizer, Request([source], Path(mkdtemp(dir=folder)), format=Format.jpg, combine=combine))


def through_python(frontalizer: Frontalizer, folder: Path, files: Sequence[Path]) -> None:
    if files[0].suffix == ".mp4":
        faces = frontalizer.video(files[0])
    else:
        faces = [frontalizer.combine(files)] if len(files) > 1 else frontalizer(files[0])
    faces[0].save(folder / "front.jpg")


def through_http(address: str, options: dict[str, Any], files: Sequence[Path]) -> None:
    query: dict[str, Any] = options | {"format": "jpg", "combine": len(files) > 1}
    uploads = [("photo", (file.name, file.read_bytes())) for file in files]
    requests.post(f"{address}/api/frontalize", params=query, files=uploads, timeout=600).raise_for_status()


def median_seconds(run: Callable[[Sequence[Path]], None], inputs: Sequence[Sequence[Path]]) -> float:
    """The first input warms up."""
    seconds = []
    for files in inputs:
        start = time.perf_counter()
        run(files)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:] or seconds)


def write_clip(file: Path, photos: Sequence[Path]) -> Path:
    """Each photo drifts across the frame in turn."""
    count, side = _CLIP_SECONDS * _FRAMES_A_SECOND, _CLIP_SIZE[1]
    pictures = [load_image(path).resize((side, side)) for path in photos]
    with av.open(file, "w") as container:
        stream = container.add_stream("libx264", _FRAMES_A_SECOND, {"preset": "veryfast"})
        stream.cctx.width, stream.cctx.height = _CLIP_SIZE
        for number in range(count):
            frame = Image.new("RGB", _CLIP_SIZE, "white")
            frame.paste(pictures[number * len(pictures) // count], (number, 0))
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return file


def tasks(london: Path, folder: Path) -> Iterator[Task]:
    views: dict[str, list[Path]] = {}
    for photo in read_photos(london):
        if not photo.frontal:
            views.setdefault(photo.person, []).append(photo.path)
    people = list(views.values())[:_INPUTS]
    photos = [own[number % len(own)] for number, own in enumerate(people)]
    yield Task("--framing head --size 512", {"framing": "head", "size": 512}, [[path] for path in photos])
    yield Task("--size 1024", {"size": 1024}, [[path] for path in photos])
    yield Task("--combine", {}, [own[:_VIEWS_COMBINED] for own in people])

    for name, border_share in (("a large face", 0), ("a smaller face", (_SMALLER - 1) / 2)):
        place = Path(mkdtemp(dir=folder))
        for path in photos:
            picture = load_image(path)
            ImageOps.expand(picture, round(border_share * picture.width), "white").save(place / f"{path.stem}.png")
        large = phone_photos(sorted(place.iterdir()), place)
        yield Task(f"--framing photo, 12 MP, {name}", {"framing": "photo"}, [[path] for path in large])
    yield Task("video", {"faces": "all"}, [[write_clip(folder / "clip.mp4", photos[:3])]])


@contextmanager
def serving() -> Iterator[str]:
    with subprocess.Popen([sys.executable, "-m", "ftgan", "serve", "--port", "0"], stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().decode().split()[1]
        finally:
            server.terminate()


def main(london: Path) -> None:
    with TemporaryDirectory() as name, serving() as address:
        for task in tasks(london.absolute(), folder := Path(name)):
            frontalizer = Frontalizer(**task.options)
            ways = {"command": partial(through_the_command, frontalizer, folder)}
            ways["Python"] = partial(through_python, frontalizer, folder)
            if task.name != "video":
                ways["HTTP"] = partial(through_http, address, task.options)
            times = ", ".join(f"{way} {median_seconds(run, task.inputs):.2f} s" for way, run in ways.items())
            print(f"{task.name}: {times}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
