"""Threads that each read and frontalize a batch of photos, while the caller writes the earlier ones."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import torch
from PIL import Image

from ftgan.commands.frontalize.ledger import Rows
from ftgan.commands.frontalize.sheet import before_picture
from ftgan.errors import UnreadableImageError
from ftgan.files.digests import content_digest
from ftgan.files.formats import pixel_count
from ftgan.files.images import load_image
from ftgan.files.sources import Entry
from ftgan.pipeline.frontalizer import Face, Frontalizer

# The photos in hand have no more pixels than this together, unless there is only one.
MOST_PIXELS = 52_000_000
_MOST_CPU_WORKERS, _MOST_GPU_WORKERS = 4, 8


@dataclass
class Job:
    entry: Entry
    recipe: str
    kept: Rows | None
    """The rows of an earlier run, if they still hold."""
    content: str = ""
    """Stands for the photo's pixels, once they are read."""
    faces: list[Face] = field(default_factory=list)
    befores: list[Image.Image] = field(default_factory=list)
    """For the sheet, one for each face."""
    error: UnreadableImageError | None = None


def worker_count(frontalizer: Frontalizer, photos: int) -> int:
    locator = frontalizer.locator
    most = _MOST_CPU_WORKERS if locator.device.type == "cpu" else _MOST_GPU_WORKERS
    return max(1, min(most, torch.get_num_threads(), -(-photos // locator.batch_size)))


def work_through(frontalizer: Frontalizer, jobs: Iterable[Job], workers: int, sheet: bool) -> Iterator[Job]:
    """The jobs, filled in, in their order."""
    threads = torch.get_num_threads()
    # A core for each batch is faster than all cores on one batch.
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    waiting: deque[tuple[Future[list[Job]], int]] = deque()
    try:
        for batch, pixels in _batches(jobs, frontalizer.locator.batch_size, MOST_PIXELS // workers, sheet):
            while waiting and (len(waiting) > 2 * workers or pixels + sum(held for _, held in waiting) > MOST_PIXELS):
                yield from waiting.popleft()[0].result()
            waiting.append((pool.submit(_work, frontalizer, batch, sheet), pixels))
        while waiting:
            yield from waiting.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _batches(jobs: Iterable[Job], most_photos: int, most_pixels: int, sheet: bool) -> Iterator[tuple[list[Job], int]]:
    batch: list[Job] = []
    total = 0
    for job in jobs:
        pixels = pixel_count(job.entry.path) if sheet or not job.kept else 0
        if len(batch) == most_photos or (batch and total + pixels > most_pixels):
            yield batch, total
            batch, total = [], 0
        batch.append(job)
        total += pixels
    if batch:
        yield batch, total


def _work(frontalizer: Frontalizer, batch: list[Job], sheet: bool) -> list[Job]:
    read = []
    for job in batch:
        try:
            if sheet or not job.kept:
                with frontalizer.locator.stopwatch("read"):
                    read.append((job, load_image(job.entry.path)))
        except UnreadableImageError as error:
            job.error = error
    new = [(job, photo) for job, photo in read if not job.kept]
    for (job, photo), faces in zip(new, frontalizer.batch([photo for _, photo in new]), strict=True):
        job.content, job.faces = content_digest(photo), faces
    for job, photo in read if sheet else ():
        kept = [(row["x"], row["y"], row["width"], row["height"]) for row in job.kept or () if "output" in row]
        job.befores = [before_picture(photo, box) for box in kept or [face.box for face in job.faces]]
    return batch
