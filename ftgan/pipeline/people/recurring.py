"""Finding the person who recurs in some photos or videos, among all the faces in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ftgan.errors import DifferentPeopleError
from ftgan.pipeline.people.combine import MOST_OF_A_KIND, View, kind_of, rank_of
from ftgan.pipeline.people.grouping import Group, group_people
from ftgan.pipeline.people.identities import identities
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.workers import batch_size
from ftgan.runtime.batches import batches
from recognition.interface import Guide

# Views hold their photos, so only this many are kept, however many there are.
_MOST_VIEWS_HELD = 24
# From this cosine, two faces are one person's for the purpose of choosing which views to keep.
_ALIKE_COSINE = 0.35


@dataclass(eq=False)
class Appearance:
    """One person in one photo or video."""

    group: Group
    views: list[View] = field(default_factory=list)


def appearances_in_photo(guide: Guide, faces: Sequence[Located]) -> list[Appearance]:
    """Of faces from the largest down. Blurred or tiny bystanders look like anyone, so they are passed over."""
    usable = [face for number, face in enumerate(faces) if number == 0 or not face.quality.photo_faults]
    embeddings = [
        row for few in batches(usable, batch_size(guide.device)) for row in identities(guide, few).cpu().numpy()
    ]
    return [
        Appearance(Group(embedding, abs(face.yaw)), [View(face, identity=embedding)])
        for face, embedding in zip(usable, embeddings, strict=True)
    ]


class RecurringPerson:
    """Is given everyone in each source in turn, and then says who the sources are of."""

    def __init__(self) -> None:
        self._appearances: list[Appearance] = []
        self._sources: list[int] = []

    def add(self, source: int, appearances: Sequence[Appearance]) -> None:
        """The most prominent comes first."""
        for appearance in appearances:
            appearance.views = [view._replace(source=source) for view in appearance.views]
            self._appearances.append(appearance)
            self._sources.append(source)
        while sum(len(one.views) for one in self._appearances) > _MOST_VIEWS_HELD:
            self._drop_a_view()

    def find(self) -> dict[int, Appearance]:
        """The person who is in more of the sources than anyone else, by the sources that show them.

        Of people who are all in the same sources, it is the one who is the most prominent in each.
        """
        sources = np.array(self._sources)
        people = group_people([one.group for one in self._appearances], apart=sources[:, None] == sources, lenient=True)
        most = max(map(len, people))
        leaders = [own for own in people if len(own) == most]
        if len(leaders) > 1 and len({tuple(sources[own]) for own in leaders}) == 1:
            most_prominent = {self._sources.index(source) for source in self._sources}
            leaders = [own for own in leaders if most_prominent.issuperset(own)]
        if len(leaders) != 1:
            raise DifferentPeopleError("The photos show different people, and none of them more often than the others.")
        return {self._sources[place]: self._appearances[place] for place in leaders[0]}

    def _drop_a_view(self) -> None:
        """One that better views of the same person make needless, or else one of whoever has recurred least."""
        owners = [(place, view) for place, one in enumerate(self._appearances) for view in one.views]
        owners.sort(key=lambda owner: rank_of(owner[1]))
        directions = np.stack([one.group.direction for one in self._appearances])
        places, kinds = [place for place, _ in owners], np.array([kind_of(view) for _, view in owners])
        alike = directions[places] @ directions.T >= _ALIKE_COSINE
        better_ones = np.tril(alike[:, places] & (kinds[:, None] == kinds), -1).sum(1)
        worth = np.where(better_ones >= MOST_OF_A_KIND, 0, alike.sum(1))
        place, view = owners[int(np.flatnonzero(worth == worth.min())[-1])]
        self._appearances[place].views = [other for other in self._appearances[place].views if other is not view]
