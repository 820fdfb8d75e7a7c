"""`ftgan calibrate`: from photos of known people to a calibration."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from ftgan.data.folders import read_sources
from ftgan.data.layouts import Photo, spread
from ftgan.data.portraits import PORTRAITS, read_portraits
from ftgan.data.splits import PEOPLE_FILE, beside, read_splits, subgroups_of_people
from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.matching.calibration import POSES, Calibration, read_calibration
from ftgan.matching.embedder import Embedder
from ftgan.matching.fitting import Samples, choose_shares, fit_pairs
from ftgan.matching.template import Template
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.quality import Fault
from ftgan.runtime.terminal import counted, progress
from recognition.thresholds import FEWEST_PEOPLE

log = logging.getLogger(__name__)

# All pairs of photos are compared, so their number is capped. More people help; more photos of each hardly do.
MOST_PHOTOS = 5000


def calibrate(
    data: Sequence[Path],
    recognizer: str,
    out: Path | None = None,
    *,
    model: Path | None = None,
    people: Path | None = None,
    cache: Path | None = None,
    device: str | None = None,
    refine: bool = False,
    guide: str | None = None,
    portraits: Path | None = None,
    group_by: Sequence[str] = (),
) -> tuple[Calibration, Path]:
    """Calibrate on the train and val people, never the test people, and save the result."""
    if out and out.exists():
        read_calibration(out)  # Only an earlier calibration may be overwritten.
    embedder = Embedder.load(recognizer, model, device, refine, guide)
    by_person = defaultdict(list)
    for photo in _calibration_photos(data, people):
        # A recogniser tells its own training people apart too easily.
        if photo.tilt == 0 and not photo.is_among(embedder.recognizer.trained_on):
            by_person[photo.person].append(photo)
    if len(by_person) < FEWEST_PEOPLE:
        raise FtganError(
            f"Calibration needs at least {FEWEST_PEOPLE} people who are new to the recogniser, "
            f"and the data has {len(by_person)}."
        )
    photos = [photo for own in by_person.values() for photo in spread(own, max(5, MOST_PHOTOS // len(by_person)))]
    people_files = [people] if people else beside(data, PEOPLE_FILE)
    subgroups = [own for column in group_by for own in subgroups_of_people(photos, people_files, column)]
    photos += _look_alikes(portraits) if portraits else []
    samples = embed_samples(embedder, photos, cache)
    samples = replace(samples, subgroups=[np.isin(samples.person, list(own)) for own in subgroups])
    shares = choose_shares(samples, embedder.recognizer.stock_threshold)
    pairs = fit_pairs(samples, shares, embedder.recognizer.stock_threshold)
    if not pairs:
        raise FtganError(f"No pose is shown by {FEWEST_PEOPLE} people or more, so no threshold can be set.")
    calibration = Calibration(
        recognizer=embedder.recognizer.name,
        frontalizer=embedder.frontalizer.digest,
        frontalized_share=shares,
        pairs=pairs,
        people=sorted({photo.person for photo in photos}),
        fingerprint=embedder.recognizer.signature.fingerprint,
        refined=refine,
        guide=embedder.frontalizer.refiner.guide.name if embedder.frontalizer.refiner else "",
    )
    out = out or calibration.default_path
    calibration.save(out)
    return calibration, out


def _calibration_photos(data: Sequence[Path], people: Path | None) -> list[Photo]:
    """Each source is split by its own people.csv, unless `people` splits them all. A test person anywhere is out."""
    sources = read_sources(data)
    groups = [list(sources)] if people else [[source] for source in sources]
    splits = [read_splits(group, people, [photo for source in group for photo in sources[source]]) for group in groups]
    held_out = frozenset(name for own in splits for photo in own["test"] for name in photo.names)
    photos = {photo.path: photo for own in splits for photo in own["train"] + own["val"]}
    return [photo for photo in photos.values() if not photo.is_among(held_out)]


def _look_alikes(folder: Path) -> list[Photo]:
    """Single portraits of real people, without any test people. Each of the index's sources is a group.

    An image generator draws much the same face again and again, so two of its portraits may not be two people.
    """
    portraits = read_portraits(folder)
    if portraits.generated:
        log.info(f"Left out: {counted(len(portraits.generated), 'generated portrait')}, of no particular person.")
    real = (photo for photo in portraits.photos if photo.path not in portraits.generated)
    return spread([photo for photo in real if portraits.splits.get(photo.path) != "test"], MOST_PHOTOS)


def _group(photo: Photo) -> str:
    return f"{PORTRAITS}/{photo.sitting}" if photo.dataset == PORTRAITS else photo.dataset


def embed_samples(embedder: Embedder, photos: Sequence[Photo], cache_file: Path | None) -> Samples:
    """Photos without a face that the matcher would judge are named and left out."""
    frontalizer = embedder.frontalizer
    unseen = {photo: not photo.is_among(frontalizer.people) for photo in photos}
    # Originals and fronts are kept apart, so that a new generator redoes only the fronts.
    with closing(EmbeddingCache(cache_file)) as cache:

        def described(chosen: Sequence[Photo], share: float, digest: str) -> Iterator[tuple[Photo, Template]]:
            def templates_of(faces: Sequence[Located]) -> list[Template]:
                return embedder.templates(faces, [share] * len(faces))

            paths, recipe = (photo.path for photo in chosen), f"calibration {embedder.digest} {digest}"
            found = embedder.describe_files(paths, templates_of, cache, recipe)
            label = "Frontalizing" if share else "Embedding"
            return _usable(progress(zip(chosen, found, strict=True), label, len(chosen)))

        originals = dict(described(photos, 0, frontalizer.locator.digest))
        turned = [photo for photo, template in originals.items() if unseen[photo] and template.pose != POSES[0]]
        # A recogniser that the generator learnt from reads the photo better than anything that it taught.
        if frontalizer.was_shaped_by(embedder.recognizer):
            turned = []
        fronts = originals | dict(described(turned, 1, frontalizer.digest))
    rows = [
        (photo.person, _group(photo), template.yaw, unseen[photo], template.embedding, fronts[photo].embedding)
        for photo, template in originals.items()
    ]
    if not rows:
        raise FtganError("No usable face was found in any of the photos.")
    person, dataset, yaw, unseen_rows, original, frontalized = map(np.array, zip(*rows, strict=True))
    return Samples(person, dataset, yaw, unseen_rows, original, frontalized, embedder.recognizer.distances)


def _usable(found: Iterable[tuple[Photo, Template | UnreadableImageError | None]]) -> Iterator[tuple[Photo, Template]]:
    for photo, template in found:
        if isinstance(template, UnreadableImageError):
            log.warning(f"Left out: {template}")
        elif template is None:
            log.warning(f"Left out: {photo.path}: no face found")
        # Unsure keypoints spoil only the front, and the photo must still count.
        elif faults := [fault for fault in template.faults if fault != Fault.MISPLACED]:
            log.warning(f"Left out: {photo.path}: {', '.join(faults)}")
        else:
            yield photo, template
