"""Which photos each process draws for each batch."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ftgan.data.layouts import Photo
from ftgan.training.engine.task import Data, Settings


class Sampler:
    """Shuffles the photos anew for each epoch, and deals them out so that no two processes get the same one.

    With `balance`, an epoch has fewer photos of the people who have most; for `portraits`, of the largest sources.
    """

    def __init__(self, photos: Sequence[Photo], settings: Settings, data: Data, portraits: bool = False) -> None:
        groups = [photo.sitting if portraits else photo.person for photo in photos]
        counts, balance = Counter(groups), settings.source_balance if portraits else settings.balance
        weights = np.array([counts[group] ** -balance for group in groups])
        self._chances = weights / weights.max()
        self._seed, self._rank = settings.seed, data.rank
        per_epoch = max(1, int(self._chances.sum()) // (settings.batch_size * data.processes))
        self._shape = per_epoch, data.processes, settings.batch_size
        self._epoch, self._order = -1, np.empty(0, int)

    def draw(self, step: int) -> list[int]:
        """Indices into the photos."""
        epoch, within = divmod(step, self._shape[0])
        if epoch != self._epoch:
            random = np.random.default_rng([self._seed, epoch])
            order = random.permutation(len(self._chances))
            # Systematic sampling: a photo is taken when the running sum of chances passes a whole number.
            taken = np.diff((self._chances[order].cumsum() + random.random()).astype(int), prepend=0) > 0
            self._epoch, self._order = epoch, np.resize(random.permutation(order[taken]), self._shape)
        return self._order[within, self._rank].tolist()


class MixedSampler:
    """Fills each batch with DATA's photos and with portraits, whichever there are."""

    def __init__(self, photos: Sequence[Photo], portraits: Sequence[Photo], settings: Settings, data: Data) -> None:
        self._photos = Sampler(photos, settings, data) if photos else None
        self._portraits = Sampler(portraits, settings, data, portraits=True) if portraits else None
        self._per_step = settings.batch_size * (settings.portrait_share if photos and portraits else bool(portraits))

    def draw(self, step: int) -> tuple[list[int], list[int]]:
        """Indices into the photos, and into the portraits."""
        count = int((step + 1) * self._per_step) - int(step * self._per_step)
        photos, portraits = (sampler.draw(step) if sampler else [] for sampler in (self._photos, self._portraits))
        return photos[count:], portraits[:count]
