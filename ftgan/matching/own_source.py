"""What a user's own recogniser is made of, so that no cache outlives a change to it."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np

from ftgan.files.digests import digest, file_digest
from ftgan.models.graphs.sample_photos import sample_photos
from recognition.own import OwnRecognizer

_INSTALLED = {"site-packages", "dist-packages"}
_PHOTOS_TRIED = 2


def source_digest(own: OwnRecognizer, file: Path | None) -> str:
    """Of its source files, and of what its detector finds in a few photos, which shows that one's weights."""
    files = {*_defining_files(type(own)), *filter(None, [file])}
    folders = {one.resolve().parent for one in files if not _INSTALLED & set(one.parts)}
    files |= {one for one in _imported_files() if folders & set(one.parents)}
    found = [np.round(np.array(own.detect(photo), float), 1).tolist() for photo in sample_photos()[:_PHOTOS_TRIED]]
    return digest(f"{sorted({str(file_digest(one.resolve())) for one in files})} {found}".encode())


def _defining_files(own_class: type) -> Iterator[Path]:
    for _, method in inspect.getmembers(own_class, inspect.isfunction):
        yield Path(method.__code__.co_filename)


def _imported_files() -> Iterator[Path]:
    """Those of the user's own modules. Installed packages and ftgan itself have versions instead."""
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        is_ours = name.partition(".")[0] in ("ftgan", "alignment", "recognition", "__main__")
        if isinstance(file, str) and not is_ours and not _INSTALLED & set(Path(file).parts):
            yield Path(file).resolve()
