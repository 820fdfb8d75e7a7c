"""A large JPEG that is decoded at a reduced size, and in full only if something needs all of its pixels."""

from collections.abc import Callable
from typing import Any

from PIL import Image

# The first draft has at least this many pixels, which is enough to find a large face in.
_FEWEST_PIXELS = 700_000
# A smaller photo takes little longer to decode whole.
_LARGE_PIXELS = 5_000_000
_JPEG_REDUCTIONS = (8, 4, 2, 1)


def draft_reduction(picture: Image.Image) -> int:
    """By how much each side of an opened file is reduced for its first draft."""
    pixels = picture.width * picture.height
    if picture.format not in ("JPEG", "MPO") or pixels < _LARGE_PIXELS:
        return 1
    return next(one for one in _JPEG_REDUCTIONS if pixels >= _FEWEST_PIXELS * one**2)


class Drafted(Image.Image):
    """It has the photo's full size. A resized copy is made from the coarsest draft that is fine enough."""

    def __init__(self, size: tuple[int, int], first: Image.Image, decode: Callable[[int], Image.Image]) -> None:
        """`decode` gives the draft of a reduction."""
        super().__init__()
        self._mode, self._size, self.info = first.mode, size, first.info
        self._coarsest, self._decode = round(size[0] / first.width), decode
        self._drafts = {self._coarsest: first}

    def __reduce__(self) -> tuple[Any, ...]:
        return Drafted, (self.size, self._drafts[self._coarsest], self._decode)

    def load(self) -> Any:
        self.im = self._draft(1).im
        return super().load()

    def resize(
        self, size: Any, resample: int | None = None, box: Any = None, reducing_gap: float | None = None
    ) -> Image.Image:
        left, top, right, bottom = box or (0, 0, *self.size)
        most = min((right - left) / size[0], (bottom - top) / size[1], self._coarsest)
        draft = self._draft(next((one for one in _JPEG_REDUCTIONS if one <= most), 1))
        across, down = draft.width / self.width, draft.height / self.height
        region = left * across, top * down, min(right * across, draft.width), min(bottom * down, draft.height)
        return draft.resize(size, resample, region, reducing_gap)

    def _draft(self, reduction: int) -> Image.Image:
        if reduction not in self._drafts:
            self._drafts[reduction] = self._decode(reduction)
        return self._drafts[reduction]
