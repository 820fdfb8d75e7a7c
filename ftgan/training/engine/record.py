"""RUN/settings.json: what defines a run, so that it only goes on as it began."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ftgan.data.layouts import Photo
from ftgan.errors import FtganError
from ftgan.files.writing import replacing
from ftgan.runtime.settings import with_values
from ftgan.training.engine.checkpoints import CHECKPOINT
from ftgan.training.faces.labellers import FileLabels, Labeller

T = TypeVar("T")

FORMAT_VERSION = 2
MODEL = "model.safetensors"
RECORD = "settings.json"


def photos_digest(labeller: Labeller | None, *splits: Sequence[Photo]) -> str:
    """Changes with the photos and their labels, but not when they are copied elsewhere."""
    digest = hashlib.sha256()
    for number, photos in enumerate(splits):
        for photo in photos:
            facts = number, photo.person, photo.path.name, photo.path.stat().st_size, photo.frontal
            digest.update(ascii(facts).encode())
            if isinstance(labeller, FileLabels):
                digest.update(labeller.keypoints[photo.path].numpy().tobytes())
    return digest.hexdigest()[:16]


def _has_begun(run: Path) -> bool:
    return (run / CHECKPOINT).exists() or (run / MODEL).exists()


def _read(run: Path) -> dict[str, Any]:
    """Empty unless the run has begun."""
    if not _has_begun(run):
        return {}
    try:
        saved = json.loads((run / RECORD).read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, ValueError):
        raise FtganError(f"{run} holds weights, but no readable {RECORD} to resume by. Use a new folder.") from None
    if saved.get("format_version", 0) > FORMAT_VERSION:
        raise FtganError(f"{run} is from a newer version of ftgan. Upgrade ftgan to resume it.")
    return saved


def recorded_settings(run: Path, kind: str, preset: str, settings_type: type[T]) -> T | None:
    """Those of the run in that folder, if it began from this preset. The preset itself may since have changed.

    Format 1 names no preset. A setting that a record lacks takes its field's default.
    """
    saved = _read(run)
    if saved.get("kind") != kind or saved.get("preset", preset) != preset:
        return None
    defaults = settings_type()
    return with_values(defaults, {name: value for name, value in saved.items() if hasattr(defaults, name)})


def began_with(run: Path) -> str | None:
    """The run's `photos_digest`."""
    return _read(run).get("photos")


def check_record(run: Path, record: Mapping[str, Any]) -> None:
    """Refuse a folder that holds a run in which any of these values was another."""
    if changes := list(_changes(_read(run), record)):
        raise FtganError(f"{run} holds a run with other settings ({'; '.join(changes[:3])}). Use a new folder.")


def save_record(run: Path, record: Mapping[str, Any]) -> None:
    check_record(run, record)
    if not _has_begun(run):
        with replacing(run / RECORD) as partial:
            partial.write_text(json.dumps({"format_version": FORMAT_VERSION, **record}, indent=2) + "\n")


def _changes(saved: Mapping[str, Any], wanted: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in wanted.items():
        old = saved.get(key)
        if isinstance(value, Mapping) and isinstance(old, Mapping):
            yield from _changes(old, value, f"{prefix}{key}.")
        elif key in saved and old != value:
            yield "the photos or their labels were others" if key == "photos" else f"{prefix}{key} was {old}"
