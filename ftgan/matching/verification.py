"""The answer to whether two faces are one person."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verification:
    match: bool
    distance: float
    threshold: float
    """A match is a distance below it. It is 0 where no match can be trusted, and `message` says why."""
    yaws: tuple[float, float]
    message: str = ""

    def __bool__(self) -> bool:
        return self.match

    def __str__(self) -> str:
        if not self.threshold:
            return f"Can't tell. {self.message}"
        yaws = " and ".join(f"{round(yaw)}°" for yaw in self.yaws)
        figures = f"distance {self.distance:.3f}, threshold {self.threshold:.3f}, yaws {yaws}"
        return f"{'Same person' if self.match else 'No match'} ({figures}). {self.message}".strip()
