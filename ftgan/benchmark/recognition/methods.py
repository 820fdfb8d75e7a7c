"""The things compared: each turns a probe into the picture that a stock recogniser then judges."""

from functools import cached_property
from pathlib import Path
from typing import Literal

import torch
from PIL import Image, ImageOps

from ftgan.benchmark.recognition.method_names import ORIGINAL
from ftgan.benchmark.recognition.ordinary import make_ordinary
from ftgan.data.layouts import is_cfp
from ftgan.files.images import load_image
from ftgan.pipeline.face import Face
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.locator import Locator
from recognition.interface import Recognizer

# The stock detectors miss a face that fills its photo, as CFP's do. This much of its longer side is added all round.
BORDER_SHARE = 0.25

Aim = tuple[float, float] | Literal["middle"] | None


class Probe:
    """One photo. It is read, located and rendered at most once, and only if something asks."""

    def __init__(self, path: Path, locator: Locator, ordinary: bool = False, aim: Aim = None) -> None:
        """The face is the one nearest to `aim`, or else the largest."""
        self.path, self.locator, self._ordinary, self._aim = path, locator, ordinary, aim
        self.condition = (f" ordinary {locator.digest}" if ordinary else "") + (f" at {aim}" if aim else "")
        """For the cache: what is done to the photo before any method sees it."""
        self._rendered: dict[str, Face] = {}

    @cached_property
    def image(self) -> Image.Image:
        photo = load_image(self.path)
        if not self._ordinary:
            return photo
        face = self.locator.largest(photo)
        # A face that can't be found can't be made ordinary. It is blanked, and so fails for every method.
        return make_ordinary(face, self.path.name) if face else Image.new("RGB", photo.size)

    @cached_property
    def face(self) -> Located | None:
        return (
            self.locator.nearest(self.image, torch.tensor(self.aim)) if self.aim else self.locator.largest(self.image)
        )

    @property
    def aim(self) -> tuple[float, float] | None:
        return (self.image.width / 2, self.image.height / 2) if self._aim == "middle" else self._aim

    def render(self, frontalizer: Frontalizer) -> Image.Image | None:
        if self.face is None:
            return None
        if frontalizer.digest not in self._rendered:
            self._rendered[frontalizer.digest] = frontalizer.render([self.face])[0]
        return self._rendered[frontalizer.digest].image


class Method:
    """The photo as it is; one of CFP's, within a grey border."""

    name = ORIGINAL
    people: frozenset[str] = frozenset()
    """Who it was trained on."""

    def was_shaped_by(self, recognizer: Recognizer) -> bool:
        """Whether its pictures were made to please this recogniser, whose verdict then means nothing."""
        return False

    def recipe(self, probe: Probe) -> str:
        """Changes when this photo's picture would, other than by the photo changing."""
        return "original bordered" if is_cfp(probe.path) else "original"

    def picture(self, probe: Probe) -> Image.Image | None:
        if is_cfp(probe.path):
            return ImageOps.expand(probe.image, round(BORDER_SHARE * max(probe.image.size)), "grey")
        return probe.image

    def aim(self, probe: Probe) -> tuple[float, float] | None:
        """Where the face is in its picture, if that may show several."""
        return probe.aim


class Frontalized(Method):
    def __init__(self, name: str, frontalizer: Frontalizer, unrecorded_loss_recognizer: str = "") -> None:
        self.name, self.people, self._frontalizer = name, frontalizer.people, frontalizer
        self._unrecorded_loss_recognizer = unrecorded_loss_recognizer

    def was_shaped_by(self, recognizer: Recognizer) -> bool:
        return self._frontalizer.was_shaped_by(recognizer) or recognizer.name == self._unrecorded_loss_recognizer

    def recipe(self, probe: Probe) -> str:
        return self._frontalizer.digest

    def picture(self, probe: Probe) -> Image.Image | None:
        return probe.render(self._frontalizer)

    def aim(self, probe: Probe) -> None:
        return None
