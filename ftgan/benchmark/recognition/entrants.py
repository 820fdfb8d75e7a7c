"""From the command line's names to the recognisers and methods that a benchmark compares."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ftgan.benchmark.recognition.contestants import Contestant, MatcherContestant
from ftgan.benchmark.recognition.method_names import DEFAULT_METHODS, MATCHER, METHODS, ORIGINAL, REFINED
from ftgan.benchmark.recognition.methods import Frontalized, Method, OtherTool
from ftgan.data.layouts import Photo
from ftgan.errors import FtganError, UncalibratedError
from ftgan.matching.matcher import Matcher
from ftgan.matching.recognizers import load_recognizer
from ftgan.models.recognizers import dlib_installed
from ftgan.models.weights import model_name
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.locate import Locator

log = logging.getLogger(__name__)

TRAINED_MARK = " (trained on probes)"


@dataclass(frozen=True)
class Entrants:
    """Where a list is empty, the defaults enter."""

    recognizers: Sequence[str] = ()
    methods: Sequence[str] = ()
    models: Sequence[Path] = ()
    outputs: Sequence[Path] = ()
    guide: str | None = None
    """That of the refined method."""

    def load(self, locator: Locator) -> tuple[list[Method], list[Contestant]]:
        if self.guide and REFINED not in self.methods:
            raise FtganError(f"A guide is only used for refining. Add --method {REFINED}.")
        methods = self._methods(locator)
        contestants: list[Contestant] = []
        for name in dict.fromkeys(self.recognizers or (["facenet", "dlib"] if dlib_installed() else ["facenet"])):
            recognizer = load_recognizer(name, locator.device)
            if any(contestant.recognizer.name == recognizer.name for contestant in contestants):
                raise FtganError(f"Two recognisers are both named '{recognizer.name}'.")
            for method in methods:
                if method.was_shaped_by(recognizer):
                    log.warning(f"{recognizer.name} does not judge {method.name}: it guided or trained its pictures.")
                else:
                    contestants.append(Contestant(recognizer, method))
            if MATCHER in (self.methods or DEFAULT_METHODS):
                try:
                    contestants.append(MatcherContestant(Matcher(recognizer, device=locator.device)))
                except UncalibratedError as error:
                    if self.methods:
                        raise
                    log.warning(f"The matcher is left out. {error}")
        judged = {contestant.name for contestant in contestants}
        asked_for = [method for method in methods if self.methods or method.name not in DEFAULT_METHODS]
        if unjudged := [method.name for method in asked_for if method.name not in judged]:
            raise FtganError(
                f"Every recogniser here guided or trained {unjudged[0]}, so none can judge it. Add a --recognizer."
            )
        return methods, contestants

    def _methods(self, locator: Locator) -> list[Method]:
        methods: list[Method] = []
        for name in dict.fromkeys(self.methods or DEFAULT_METHODS):
            if name not in METHODS:
                raise FtganError(f"There is no method '{name}'. Choose from: {', '.join(METHODS)}.")
            if name == ORIGINAL:
                methods.append(Method())
            elif name == REFINED:
                methods.append(Frontalized(name, Frontalizer(device=locator.device, refine=True, guide=self.guide)))
            elif name != MATCHER:
                methods.append(Frontalized(name, Frontalizer(name, device=locator.device)))

        def unused(name: str) -> str:
            return unused_name(name, [*METHODS, *(method.name for method in methods)])

        for model in self.models:
            methods.append(Frontalized(unused(model_name(model)), Frontalizer(model=model, device=locator.device)))
        for folder in self.outputs:
            methods.append(OtherTool(unused(folder.resolve().name), folder))
        return methods


def unused_name(name: str, names: Iterable[str]) -> str:
    taken = set(names)
    return next(one for one in (name, *(f"{name}-{i}" for i in range(2, len(taken) + 2))) if one not in taken)


def label(entrant: Method | Contestant, probes: Iterable[Photo]) -> str:
    return entrant.name + TRAINED_MARK * any(photo.is_among(entrant.people) for photo in probes)
