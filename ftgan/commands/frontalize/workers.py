"""Threads that each read and frontalize a batch of photos, while the caller writes the earlier ones."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from ftgan.commands.frontalize.jobs import Job, work
from ftgan.files.formats import pixel_count
from ftgan.pipeline.frontalizer import Frontalizer

# The photos in hand have no more pixels than this together, unless there is only one.
MOST_PIXELS = 52_000_000
_MOST_CPU_WORKERS, _MOST_GPU_WORKERS = 4, 8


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
            waiting.append((pool.submit(work, frontalizer, batch, sheet), pixels))
        while waiting:
            yield from waiting.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _batches(jobs: Iterable[Job], most_photos: int, most_pixels: int, sheet: bool) -> Iterator[tuple[list[Job], int]]:
    batch: list[Job] = []
    total = 0
    for job in jobs:
        pixels = 0
        if sheet or not job.kept:
            # A video or a person's folder takes long, so it is a batch of its own.
            pixels = pixel_count(job.source.entry.path) if job.is_photo else most_pixels
        if len(batch) == most_photos or (batch and total + pixels > most_pixels):
            yield batch, total
            batch, total = [], 0
        batch.append(job)
        total += pixels
    if batch:
        yield batch, total
