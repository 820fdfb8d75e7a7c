"""Threads that each take a batch of photos through every stage, while the caller deals with the earlier ones."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import torch
from PIL import Image

from ftgan.errors import UnreadableImageError
from ftgan.files.formats import pixel_count
from ftgan.files.images import ImageSource, each_of, load_photo

Item = TypeVar("Item")
Result = TypeVar("Result")
_Read = Image.Image | UnreadableImageError

# The photos in hand have no more pixels than this together, unless there is only one.
MOST_PIXELS = 52_000_000
_MOST_CPU_WORKERS, _MOST_GPU_WORKERS = 4, 8


def batch_size(device: torch.device) -> int:
    """How many faces to work on at once."""
    return 4 if device.type == "cpu" else 32


@dataclass(frozen=True)
class Workers:
    batch_size: int
    count: int
    """With one, all is done in the caller's thread."""

    @staticmethod
    def on(device: torch.device) -> "Workers":
        most = _MOST_CPU_WORKERS if device.type == "cpu" else _MOST_GPU_WORKERS
        return Workers(batch_size(device), min(most, torch.get_num_threads()))

    @property
    def batch_pixels(self) -> int:
        """An item with this many is a batch of its own."""
        return MOST_PIXELS // self.count

    def map(
        self, work: Callable[[list[Item]], Iterable[Result]], items: Iterable[Item], pixels: Callable[[Item], int]
    ) -> Iterator[Result]:
        """What `work` makes of each batch of the items, in their order."""
        batches = self._batches(items, pixels)
        first = list(islice(batches, self.count))
        if len(first) > 1:
            return self._in_threads(work, chain(first, batches), len(first))
        return (result for batch, _ in chain(first, batches) for result in work(batch))

    def map_photos(
        self, work: Callable[[list[Image.Image]], Iterable[Result]], photos: Iterable[ImageSource]
    ) -> Iterator[Result]:
        """The same for a caller's photos. One that can't be read raises its error, which says which it was."""

        def raising() -> Iterator[Result]:
            for position, result in enumerate(results):
                if isinstance(result, UnreadableImageError):
                    result.position = position
                    raise result
                yield result

        results = self.map_photos_or_errors(work, photos)
        return raising()

    def map_photos_or_errors(
        self, work: Callable[[list[Image.Image]], Iterable[Result]], photos: Iterable[ImageSource]
    ) -> Iterator[Result | UnreadableImageError]:
        """The same, with its error in the place of a photo that can't be read."""
        # A file is read by its worker. Anything else may not stay as it is once the next photo is asked for.
        sources = (
            Path(os.fsdecode(one)) if isinstance(one, str | os.PathLike) else _photo_or_error(one)
            for one in each_of(photos)
        )

        def read_and_work(batch: list[Path | _Read]) -> Iterable[Result | UnreadableImageError]:
            read = [_photo_or_error(one) if isinstance(one, Path) else one for one in batch]
            results = iter(work([one for one in read if isinstance(one, Image.Image)]))
            return [next(results) if isinstance(one, Image.Image) else one for one in read]

        return self.map(read_and_work, sources, _pixels)

    def _batches(self, items: Iterable[Item], pixels: Callable[[Item], int]) -> Iterator[tuple[list[Item], int]]:
        batch: list[Item] = []
        total = 0
        for item in items:
            own = pixels(item)
            if batch and total + own > self.batch_pixels:
                yield batch, total
                batch, total = [], 0
            batch.append(item)
            total += own
            if len(batch) == self.batch_size:
                yield batch, total
                batch, total = [], 0
        if batch:
            yield batch, total

    @staticmethod
    def _in_threads(
        work: Callable[[list[Item]], Iterable[Result]], batches: Iterable[tuple[list[Item], int]], workers: int
    ) -> Iterator[Result]:
        threads = torch.get_num_threads()
        # A core for each batch is faster than all cores on one batch, and then no thread waits for another.
        pool = ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(max(1, threads // workers),))
        waiting: deque[tuple[Future[list[Result]], int]] = deque()
        try:
            for batch, pixels in batches:
                while waiting and (len(waiting) > 2 * workers or pixels + sum(n for _, n in waiting) > MOST_PIXELS):
                    yield from waiting.popleft()[0].result()
                waiting.append((pool.submit(lambda own: list(work(own)), batch), pixels))
            while waiting:
                yield from waiting.popleft()[0].result()
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)


def _photo_or_error(source: ImageSource) -> _Read:
    try:
        return load_photo(source)
    except UnreadableImageError as error:
        return error


def _pixels(photo: Path | _Read) -> int:
    if isinstance(photo, Image.Image):
        return photo.width * photo.height
    return pixel_count(photo) if isinstance(photo, Path) else 0


def _use_threads(count: int) -> None:
    # The first call in a thread takes the number that any thread set last, so it must come before.
    torch.get_num_threads()
    torch.set_num_threads(count)
