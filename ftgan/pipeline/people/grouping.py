"""Which of many faces are one person, going by MobileFaceNet's embeddings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# The cosine from which two groups of faces are one person, by the yaw of the less frontal group's best face. Two fronts
# of one person are more alike than two profiles are, and so are those of two strangers. Chosen on the val people.
_DEGREES, _LEAST_COSINES = (15, 50), (0.38, 0.28)
# It takes less for a lone face to join several that have already proved to be one person.
_LEAST_COSINES_TO_JOIN = (0.34, 0.21)


class Group(NamedTuple):
    """Faces that are known to be of one person."""

    embeddings_sum: np.ndarray
    least_yaw: float
    """In degrees either way, of the most frontal of them."""

    def joined(self, other: "Group") -> "Group":
        return Group(self.embeddings_sum + other.embeddings_sum, min(self.least_yaw, other.least_yaw))

    @property
    def direction(self) -> np.ndarray:
        return self.embeddings_sum / np.linalg.norm(self.embeddings_sum)


def group_people(groups: Sequence[Group], apart: np.ndarray, lenient: bool) -> list[list[int]]:
    """The places of the groups that belong to each person. The two that are most surely one are joined first.

    `apart` (n, n) is True where two are known to be different people. Only if `lenient` does a lone face join
    easily.
    """
    groups, members = list(groups), [[place] for place in range(len(groups))]
    directions = np.stack([group.direction for group in groups])
    yaws = np.array([group.least_yaw for group in groups])
    apart, lone = apart | np.eye(len(groups), dtype=bool), np.ones(len(groups), bool)

    def margins_of(place: int) -> np.ndarray:
        usual, to_join = (
            np.interp(np.maximum(yaws, yaws[place]), _DEGREES, cosines)
            for cosines in (_LEAST_COSINES, _LEAST_COSINES_TO_JOIN)
        )
        needed = np.where(lone != lone[place], to_join, usual) if lenient else usual
        return np.where(apart[place], -np.inf, directions @ directions[place] - needed)

    margins = np.stack([margins_of(place) for place in range(len(groups))]).astype(np.float32)
    while margins.max() >= 0:
        kept, gone = sorted(map(int, np.unravel_index(margins.argmax(), margins.shape)))
        groups[kept] = groups[kept].joined(groups[gone])
        members[kept], members[gone] = members[kept] + members[gone], []
        directions[kept], yaws[kept], lone[kept] = groups[kept].direction, groups[kept].least_yaw, False
        apart[kept] = apart[:, kept] = apart[kept] | apart[gone]
        apart[gone] = apart[:, gone] = True
        for place in (kept, gone):
            margins[place] = margins[:, place] = margins_of(place)
    return [sorted(own) for own in members if own]
