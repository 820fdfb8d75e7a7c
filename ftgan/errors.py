"""Errors that a user can act on. The command line prints them as one line."""


class FtganError(Exception):
    """Base of the errors whose message is meant for the user."""


class UnreadableImageError(FtganError):
    """The file is not a picture, or is damaged."""

    status = "unreadable"

    def __init__(self, source: object, cause: str) -> None:
        super().__init__(source, cause)
        self.source, self.cause = source, cause
        self.position: int | None = None
        """Its place among several photos, from 0."""

    def __str__(self) -> str:
        among_several = "" if self.position is None else f" (item {self.position} of the photos)"
        return f"{self.source}{among_several}: {self.cause}"


class ImageTooLargeError(UnreadableImageError):
    """The picture has too many pixels to decode safely."""

    status = "too_large"


class ModelFileError(FtganError):
    """A model file is missing, damaged, of another kind, or from a newer version."""


class NoFaceError(FtganError):
    """A photo that must show a face shows none."""

    status = "no_face"


class PoorFaceError(NoFaceError):
    """It shows none of the quality that was asked for."""

    status = "low_quality"


class DifferentPeopleError(NoFaceError):
    """Photos that must show one person show several, and none more often than the others."""

    status = "different_people"


class NoGuideError(ModelFileError):
    """Telling people apart needs MobileFaceNet's weights, which are not here and could not be downloaded."""

    status = "needs_download"


class UncalibratedError(FtganError):
    """There are no thresholds for this recogniser's weights."""


class DivergedError(FtganError):
    def __init__(self, step: int) -> None:
        super().__init__(
            f"The loss or the weights are not finite at step {step}; the last checkpoint is unchanged. "
            "Start a new run with a lower learning_rate, and with --init RUN/so-far.safetensors if there is one."
        )
