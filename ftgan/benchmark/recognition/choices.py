"""From the command line's names to the recognisers and methods that a benchmark compares."""

import json
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ftgan.benchmark.recognition.evaluators import Evaluator, FusedEvaluator, MatcherEvaluator
from ftgan.benchmark.recognition.method_names import FUSED, MATCHER, METHODS, ORIGINAL, REFINED
from ftgan.benchmark.recognition.methods import Frontalized, Method
from ftgan.benchmark.recognition.other_tool import OtherTool
from ftgan.data.layouts import Photo
from ftgan.errors import FtganError, ModelFileError, UncalibratedError
from ftgan.matching.matcher import Matcher
from ftgan.matching.recognizers import load_recognizer
from ftgan.models.recognizers.published import dlib_installed, is_downloaded
from ftgan.models.storage.weights import model_name
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.training.engine.record import RECORD
from recognition.interface import Recognizer

log = logging.getLogger(__name__)

TRAINED_MARK = " (trained on probes)"


@dataclass(frozen=True)
class Choices:
    """Where a list is empty, the defaults enter."""

    recognizers: Sequence[str] = ()
    methods: Sequence[str] = ()
    models: Sequence[Path] = ()
    outputs: Sequence[Path] = ()
    guide: str | None = None
    """That of the refined method."""

    def load(self, locator: Locator) -> tuple[list[Method], list[Evaluator]]:
        """The methods that make pictures, and each recogniser with each method that it may judge."""
        for name in set(self.methods) - set(METHODS):
            raise FtganError(f"There is no method '{name}'. Choose from: {', '.join(METHODS)}.")
        if self.guide and self.methods and not {REFINED, FUSED} & set(self.methods):
            raise FtganError(f"A guide is only used for refining. Add --method {REFINED}.")
        names = list(dict.fromkeys(self.methods or METHODS))
        refined = self._refined(locator) if {REFINED, FUSED} & set(names) else None
        methods = self._methods(names, refined, locator)
        evaluators: list[Evaluator] = []
        for name in dict.fromkeys(self.recognizers or _default_recognizers()):
            recognizer = load_recognizer(name, locator.device)
            if any(evaluator.recognizer.name == recognizer.name for evaluator in evaluators):
                raise FtganError(f"Two recognisers are both named '{recognizer.name}'.")
            own = [Evaluator(recognizer, method) for method in methods]
            if refined and FUSED in names:
                own.append(FusedEvaluator(recognizer, refined))
            evaluators += filter(_may_judge, own)
            if MATCHER in names:
                evaluators += self._matcher(recognizer, locator)
        self._check_judged([*self.methods, *(one.name for one in methods if one.name not in METHODS)], evaluators)
        return methods, evaluators

    def _refined(self, locator: Locator) -> Method | None:
        try:
            return Frontalized(REFINED, Frontalizer(device=locator.device, refine=True, guide=self.guide))
        except ModelFileError as error:
            if self.methods or self.guide:
                raise
            log.warning(f"The methods {REFINED} and {FUSED} are left out. {error}")
            return None

    def _methods(self, names: Sequence[str], refined: Method | None, locator: Locator) -> list[Method]:
        methods: list[Method] = []
        for name in names:
            if name == ORIGINAL:
                methods.append(Method())
            elif name == REFINED and refined:
                methods.append(refined)
            elif name not in (REFINED, FUSED, MATCHER):
                methods.append(Frontalized(name, Frontalizer(name, device=locator.device)))

        def unused(name: str) -> str:
            return unused_name(name, [*METHODS, *(method.name for method in methods)])

        for model in self.models:
            frontalizer = Frontalizer(model=model, device=locator.device)
            methods.append(Frontalized(unused(model_name(model)), frontalizer, _unrecorded_loss_recognizer(model)))
        for folder in self.outputs:
            methods.append(OtherTool(unused(folder.resolve().name), folder))
        return methods

    def _matcher(self, recognizer: Recognizer, locator: Locator) -> list[Evaluator]:
        try:
            return [MatcherEvaluator(Matcher(recognizer, device=locator.device))]
        except UncalibratedError as error:
            if self.methods:
                raise
            log.warning(f"The matcher is left out. {error}")
            return []

    @staticmethod
    def _check_judged(asked_for: Sequence[str], evaluators: Sequence[Evaluator]) -> None:
        for name in asked_for:
            if not any(evaluator.name == name for evaluator in evaluators):
                raise FtganError(
                    f"Every recogniser here guided or trained {name}, so none can judge it. Add a --recognizer."
                )


def _default_recognizers() -> list[str]:
    """The modern one is SFace if it is here, since it can judge every method. MobileFaceNet can't."""
    modern = [name for name in ("sface", "mobilefacenet") if is_downloaded(name)]
    return ["facenet", *(["dlib"] if dlib_installed() else []), *modern[:1]]


def _unrecorded_loss_recognizer(model: Path) -> str:
    """A model file of version 0.4.0 doesn't say that FaceNet was in its loss, but its run's settings do."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        settings = json.loads(model.with_name(RECORD).read_bytes())
        if settings["losses"]["identity"] and "identity_recognizer" not in settings:
            return "facenet"
    return ""


def _may_judge(evaluator: Evaluator) -> bool:
    if evaluator.method.was_shaped_by(evaluator.recognizer):
        log.warning(f"{evaluator.recognizer.name} does not judge {evaluator.name}: it guided or trained its pictures.")
        return False
    return True


def unused_name(name: str, names: Iterable[str]) -> str:
    taken = set(names)
    return next(one for one in (name, *(f"{name}-{i}" for i in range(2, len(taken) + 2))) if one not in taken)


def label(judged: Method | Evaluator, probes: Iterable[Photo]) -> str:
    return judged.name + TRAINED_MARK if any(photo.is_among(judged.people) for photo in probes) else judged.name
