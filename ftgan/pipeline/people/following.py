"""Who is in a video: each face is followed while it is in sight, and the guide says which of those are one person."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import torch

from ftgan.files.video import Clip, Still
from ftgan.pipeline.people.combine import Shortlist, View
from ftgan.pipeline.people.grouping import Group, group_people
from ftgan.pipeline.people.identities import identities
from ftgan.pipeline.people.tracks import Sighting, Track, sightings_in, unpacked
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.pipeline.workers import Workers
from ftgan.runtime.batches import batches
from recognition.interface import Guide

log = logging.getLogger(__name__)

STILLS_A_SECOND = 3
# From this cosine, a track joins someone who was seen before at once. The others are grouped at the video's end.
_SURE_COSINE = 0.6
# Beyond this many people, the less seen keep only their best frame.
_MOST_WITH_ALL_VIEWS = 12
# A face that comes and goes without a cut is a person of its own only if it is seen this often.
_FEWEST_SIGHTINGS = 3


@dataclass(eq=False)
class Person:
    group: Group
    shortlist: Shortlist
    sightings: int
    first_s: float
    last_s: float
    sure_spans_s: list[tuple[float, float]]
    """When they were in sight, and in no dissolve."""
    fleeting: bool
    """Whether every sighting may have been in a dissolve."""

    def views(self) -> list[View]:
        """Their best frames, the best first."""
        return list(map(unpacked, self.shortlist.views()))

    def best_view(self) -> View:
        return unpacked(self.shortlist.views()[0])

    def is_seen_beside(self, other: "Person") -> bool:
        spans = ((own, others) for own in self.sure_spans_s for others in other.sure_spans_s)
        return any(max(own[0], others[0]) <= min(own[1], others[1]) for own, others in spans)

    def absorb(self, other: "Person") -> "Person":
        """What may be a double exposure adds to a person's time on screen, but never to their picture."""
        if self.fleeting and not other.fleeting:
            return other.absorb(self)
        if self.fleeting == other.fleeting:
            self.group = self.group.joined(other.group)
            self.sure_spans_s += other.sure_spans_s
            for view in other.shortlist.views():
                self.shortlist.offer(view)
        self.sightings += other.sightings
        self.first_s, self.last_s = min(self.first_s, other.first_s), max(self.last_s, other.last_s)
        return self


def people_in(clip: Clip, locator: Locator, guide: Guide) -> list[Person]:
    """From the most seen down."""
    seen: list[Person] = []
    for newcomer in _tracks(clip.stills(STILLS_A_SECOND), locator, guide):
        _remember(seen, newcomer)
    if clip.damage:
        log.warning(f"{clip.path}: {clip.damage}.")
    if not seen:
        return []
    apart = np.array([[one.is_seen_beside(other) for other in seen] for one in seen])
    # A video can hold many people, and so many more chances of a look-alike than a folder of one person's photos.
    grouped = group_people([one.group for one in seen], apart, lenient=False)
    people = [reduce(Person.absorb, (seen[place] for place in own)) for own in grouped]
    lasting = [one for one in people if not one.fleeting or one.sightings >= _FEWEST_SIGHTINGS]
    return sorted(lasting or people, key=lambda one: (-one.sightings, one.first_s))


def _remember(seen: list[Person], newcomer: Person) -> None:
    cosines = [float(one.group.direction @ newcomer.group.direction) for one in seen]
    if seen and max(cosines) >= _SURE_COSINE and not seen[nearest := int(np.argmax(cosines))].is_seen_beside(newcomer):
        seen[nearest] = seen[nearest].absorb(newcomer)
    else:
        seen.append(newcomer)
    for person in sorted(seen, key=lambda one: -one.sightings)[_MOST_WITH_ALL_VIEWS:]:
        person.shortlist.keep_only_the_best()


def _tracks(stills: Iterable[Still], locator: Locator, guide: Guide) -> Iterator[Person]:
    """Each face, once it is out of sight."""
    in_sight: list[Track] = []
    last_s = 0.0

    def look_at(batch: list[Still]) -> list[tuple[Still, list[Sighting]]]:
        return [(still, _sightings(still, locator, guide)) for still in batch]

    workers = replace(Workers.on(locator.device), batch_size=1)
    for still, sightings in workers.map(look_at, stills, lambda still: still.image.width * still.image.height):
        in_sight += _continue_tracks(in_sight, still, sightings)
        last_s = still.time_s
        for track in [track for track in in_sight if track.is_over(last_s)]:
            in_sight.remove(track)
            yield _ended(track, with_the_video=False)
    for track in in_sight:
        yield _ended(track, with_the_video=track.last_s == last_s)


def _sightings(still: Still, locator: Locator, guide: Guide) -> list[Sighting]:
    with locator.stopwatch("detect"):
        found = locator.detector.in_video(still.image)
    if not (faces := list(locator.real_faces(still.image, found))):
        return []
    embeddings = [identities(guide, few, mirrored_from_degrees=math.inf) for few in batches(faces, locator.batch_size)]
    return sightings_in(still, faces, torch.cat(embeddings))


def _continue_tracks(tracks: Sequence[Track], still: Still, sightings: Sequence[Sighting]) -> list[Track]:
    """Add each sighting to the track that it is most like. Returns the new tracks of the others."""
    likenesses = [
        (likeness, number, track)
        for number, sighting in enumerate(sightings)
        for track in tracks
        if (likeness := track.likeness(sighting)) is not None
    ]
    owners: dict[int, Track] = {}
    for _, number, track in sorted(likenesses, key=lambda entry: -entry[0]):
        if number not in owners and track not in owners.values():
            owners[number] = track
            track.add(sightings[number])
    for track in tracks:
        if track not in owners.values():
            track.miss(still)
    return [Track(still, sighting) for number, sighting in enumerate(sightings) if number not in owners]


def _ended(track: Track, with_the_video: bool) -> Person:
    fleeting = track.end(with_the_video)
    assert track.group
    times_s = track.first_s, track.last_s
    return Person(track.group, track.shortlist, track.sightings, *times_s, [track.sure_span_s], fleeting)
