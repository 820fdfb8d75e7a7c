"""Whatever is made of each face in many files: a batch at a time, and with or without a cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from PIL import Image

from ftgan.errors import UnreadableImageError
from ftgan.files.embedding_cache import Arrays, EmbeddingCache, Entry
from ftgan.files.formats import pixel_count
from ftgan.files.images import load_each
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.pipeline.workers import Workers
from ftgan.runtime.batches import batches

Description = TypeVar("Description")


def describe_faces(
    locator: Locator,
    paths: Sequence[Path],
    describe: Callable[[list[Located]], Sequence[Description]],
    every: bool = False,
) -> list[list[Description] | UnreadableImageError]:
    """For each of a batch of files: what `describe` makes of its largest face, or of `every` one."""
    photos, errors = load_each(dict(enumerate(paths)))
    described = dict(zip(photos, describe_photos(locator, list(photos.values()), describe, every), strict=True))
    return [errors[number] if number in errors else described[number] for number in range(len(paths))]


def describe_photos(
    locator: Locator,
    photos: Sequence[Image.Image],
    describe: Callable[[list[Located]], Sequence[Description]],
    every: bool = False,
) -> list[list[Description]]:
    """The same for a batch of photos that are read already."""
    described: list[list[Description]] = [[] for _ in photos]
    for found in batches(locator.faces_of_each(photos, every), locator.batch_size):
        for (number, _), description in zip(found, describe([face for _, face in found]), strict=True):
            described[number].append(description)
    return described


def describe_largest(
    locator: Locator,
    paths: Iterable[Path],
    describe: Callable[[list[Located]], Sequence[Arrays]],
    cache: EmbeddingCache,
    recipe: str,
    workers: Workers,
) -> Iterator[Arrays | UnreadableImageError]:
    """The same for any number of files, unless the cache holds it under this recipe. No face gives no arrays."""

    def work(entries: list[Entry]) -> Iterator[tuple[Entry, Arrays | UnreadableImageError]]:
        made = iter(describe_faces(locator, [entry.photo for entry in entries if entry.arrays is None], describe))
        for entry in entries:
            own = next(made) if entry.arrays is None else [entry.arrays]
            yield entry, own if isinstance(own, UnreadableImageError) else next(iter(own), {})

    def pixels(entry: Entry) -> int:
        return pixel_count(entry.photo) if entry.arrays is None else 0

    for entry, result in workers.map(work, (cache.find(path, recipe) for path in paths), pixels):
        if entry.arrays is None and not isinstance(result, UnreadableImageError):
            cache.store(entry, result)
        yield result
