"""`ftgan benchmark speed`: which commands and calls are timed, on which photos, and beside what."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from ftgan.benchmark.recognition.people import with_yaws
from ftgan.benchmark.speed import scenes, stock
from ftgan.benchmark.speed.comparisons import COLUMNS, RESULTS, Comparison, run_comparisons
from ftgan.commands.embed import embed
from ftgan.commands.frontalize.run import Request, frontalize_folder
from ftgan.commands.identify import identify
from ftgan.data.layouts import Photo
from ftgan.errors import NoFaceError
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.files.spreadsheets import check_replaceable
from ftgan.matching.gallery import Gallery, gallery_cache
from ftgan.matching.matcher import Matcher
from ftgan.matching.recognizers import load_recognizer
from ftgan.models.graphs.sample_photos import sample_photos
from ftgan.models.recognizers.published import dlib_installed, is_downloaded, load_dlib
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.options import DEFAULT_GUIDE, DEFAULT_RECOGNIZER
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.runtime.batches import batches
from ftgan.runtime.devices import choose_device, hardware
from ftgan.training.faces.crops import CropStore
from ftgan.training.faces.labellers import Labeller, MaskedLabels

log = logging.getLogger(__name__)

# Large photos take long to make, and some baselines take long on them, so there are this many times fewer.
_FEWER_LARGE, _FEWER_MATCHED = 10, 2


def frontalize_command(frontalizer: Frontalizer, photos: Sequence[Path], out: Path) -> int:
    """Gives the number of faces."""
    statuses = frontalize_folder(frontalizer, Request(photos, out)).statuses
    return statuses["frontalized"] + statuses["aligned"]


def time_commands(photos: Sequence[Path], out: Path, device_name: str | None) -> str:
    check_replaceable(out / RESULTS, COLUMNS)
    device = choose_device(device_name)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        comparisons = [*_frontalizing(photos, folder, device), *_matching(photos, folder, device, stack)]
        return run_comparisons([*comparisons, *_preparing(photos, device)], out, hardware(device))


def _frontalizing(photos: Sequence[Path], folder: Path, device: torch.device) -> Iterator[Comparison]:
    pipeline, few = stock.StockPipeline(device), photos[::_FEWER_LARGE]
    largest, every = (Frontalizer(faces=faces, device=device) for faces in ("largest", "all"))
    whole, detection = ("stock pipeline", pipeline.frontalize), ("MTCNN alone", pipeline.detect)
    of_largest, of_every = ((partial(frontalize_command, one), partial(_batch, one)) for one in (largest, every))
    yield Comparison("frontalize", photos, *whole, *of_largest)
    yield Comparison("frontalize, one at a time", photos, *whole, python=partial(_one_at_a_time, largest))
    if _can_be_timed("--refine", [DEFAULT_GUIDE]):
        refining = Frontalizer(refine=True, device=device)
        runs = partial(frontalize_command, refining), partial(_batch, refining)
        yield Comparison("frontalize --refine", photos[::_FEWER_MATCHED], *whole, *runs)
    yield Comparison("frontalize, 12 MP", scenes.phone_photos(few, folder), "decoding alone", stock.decode, *of_largest)
    yield Comparison("all 6 faces, 3 MP", scenes.group_photos(photos, len(few), folder), *detection, *of_every)
    for name, size in (("3 MP", scenes.SCENE_SIZE), ("0.3 MP", scenes.SMALL_SCENE_SIZE)):
        yield Comparison(f"no face, {name}", scenes.empty_scenes(size, len(few), folder), *detection, *of_largest)


def _matching(photos: Sequence[Path], folder: Path, device: torch.device, stack: ExitStack) -> Iterator[Comparison]:
    (known := folder / "known").mkdir()
    sample_photos()[2].save(known / "composite.png")
    stack.callback(gallery_cache(known).unlink, missing_ok=True)
    some = photos[::_FEWER_MATCHED]
    # MobileFaceNet comes without a detector, so it is timed against the usual stock choice.
    baselines = {DEFAULT_RECOGNIZER: "facenet", "facenet": "facenet"} | ({"dlib": "dlib"} if dlib_installed() else {})
    for name, stock_name in baselines.items():
        if not _can_be_timed(name, [name, stock_name]):
            continue
        matcher = Matcher(name, device=device)
        as_shipped = load_dlib(ported=False) if stock_name == "dlib" else load_recognizer(stock_name, device)
        baseline = f"stock {stock_name}", partial(stock.embed, as_shipped)
        in_python = partial(_identify_each, stack.enter_context(closing(matcher.gallery(known))))
        yield Comparison(f"identify, {name}", some, *baseline, partial(_identify_command, matcher, known), in_python)
        yield Comparison(f"verify, {name}", some, *baseline, python=partial(_verify_pairs, matcher))
        if name == DEFAULT_RECOGNIZER:
            yield Comparison("embed", some, *baseline, partial(_embed_command, matcher), partial(_embed_many, matcher))


def _can_be_timed(what: str, recognizers: Sequence[str]) -> bool:
    missing = [name for name in recognizers if not is_downloaded(name)]
    if missing:
        log.warning(f"{what} is not timed. First run: ftgan models --download {missing[0]}")
    return not missing


def _preparing(photos: Sequence[Path], device: torch.device) -> Iterator[Comparison]:
    baseline = "frontalize --method align", partial(frontalize_command, Frontalizer("align", device=device))
    yield Comparison("preparing to train", photos, *baseline, partial(_prepare_crops, MaskedLabels(device)))
    yield Comparison("preparing to benchmark", photos, *baseline, partial(_estimate_yaws, Locator(device)))


def _batch(frontalizer: Frontalizer, photos: Sequence[Path], out: Path) -> None:
    for number, face in enumerate(face for faces in frontalizer.batch(photos) for face in faces):
        face.save(out / f"{number}.png")


def _one_at_a_time(frontalizer: Frontalizer, photos: Sequence[Path], out: Path) -> None:
    for number, face in enumerate(face for photo in photos for face in frontalizer(photo)):
        face.save(out / f"{number}.png")


def _identify_command(matcher: Matcher, known: Path, photos: Sequence[Path], out: Path) -> None:
    identify(matcher, known, photos, out / "matches.csv")


def _embed_command(matcher: Matcher, photos: Sequence[Path], out: Path) -> None:
    embed(matcher.embedder, photos, out / "faces.jsonl")


def _embed_many(matcher: Matcher, photos: Sequence[Path], out: Path) -> None:
    list(matcher.embed_many(photos))


def _identify_each(gallery: Gallery, photos: Sequence[Path], out: Path) -> None:
    for photo in photos:
        gallery.identify(photo)


def _verify_pairs(matcher: Matcher, photos: Sequence[Path], out: Path) -> None:
    for pair in batches(photos, 2):
        with suppress(NoFaceError):
            matcher.verify(pair[0], pair[-1])


def _prepare_crops(labeller: Labeller, photos: Sequence[Path], out: Path) -> None:
    with closing(CropStore(out / "crops.sqlite")) as store:
        store.prepare(_of_unknown_yaw(photos), labeller)


def _estimate_yaws(locator: Locator, photos: Sequence[Path], out: Path) -> None:
    with closing(EmbeddingCache(out / "embeddings.sqlite")) as cache:
        with_yaws(_of_unknown_yaw(photos), locator, cache)


def _of_unknown_yaw(paths: Sequence[Path]) -> list[Photo]:
    return [Photo(path, "timed", "anyone", float("nan")) for path in paths]
