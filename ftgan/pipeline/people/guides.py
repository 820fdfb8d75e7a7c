"""Loading a guide: a recogniser with a gradient, which refines pictures or scores them in training."""

import os
import threading

import torch

from ftgan.errors import FtganError, ModelFileError, NoGuideError
from ftgan.models.recognizers.published import is_onnx, load_published
from ftgan.models.storage.downloads import DOWNLOADS
from ftgan.pipeline.options import DEFAULT_GUIDE
from ftgan.pipeline.stages.locate.finder import Finder
from recognition.interface import Guide, Recognizer

_NAMES = [name for name in DOWNLOADS if name != "dlib"]
_LOADING = threading.Lock()


def load_guide(name: str | os.PathLike[str], device: torch.device) -> Guide:
    name = os.fspath(name)
    guide = load_published(name, device, Finder(device)).as_guide() if name in _NAMES or is_onnx(name) else None
    if guide is None:
        raise FtganError(f"'{name}' is no recogniser with a gradient. Choose {', '.join(_NAMES)} or FILE.onnx.")
    return guide


class IdentityGuide:
    """MobileFaceNet, which says who is who in a person's photos and in a video. It is loaded when first needed."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._guide: Guide | None = None
        self._failure = ""

    def offer(self, loaded: Recognizer) -> None:
        """A recogniser that is loaded already serves, if it is MobileFaceNet."""
        guide, published = loaded.as_guide(), DOWNLOADS[DEFAULT_GUIDE][0].sha256 or ""
        if guide and guide.name == DEFAULT_GUIDE and published.startswith(guide.weights_digest):
            self._guide = guide

    def get(self) -> Guide:
        """A download that failed is not tried again for each further folder."""
        with _LOADING:
            if not (self._guide or self._failure):
                try:
                    self._guide = load_guide(DEFAULT_GUIDE, self._device)
                except ModelFileError as error:
                    self._failure = f"Combining and video need MobileFaceNet, to tell people apart. {error}"
        if self._guide is None:
            raise NoGuideError(self._failure)
        return self._guide
