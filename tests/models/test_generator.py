"""What an outlined generator keeps of the photo, and starting one from another."""

from dataclasses import replace

import pytest
import torch

from alignment.geometry.frames import PORTRAIT
from ftgan.models.generators.generator import Generator, GeneratorArchitecture, Views, grown_from

PAINTING = GeneratorArchitecture(channels=2, blocks=1, outlined=True)
PLACES = {"cheek": (0.7, 0.2), "eye": (0.48, -0.42), "nose": (0.0, 0.1), "collar": (0.0, 1.6)}


def views(yaw, count=1):
    torch.manual_seed(0)
    crop, warp = torch.rand(2, 1, 3, *PORTRAIT.size).expand(-1, count, -1, -1, -1)
    return Views(crop, warp, torch.zeros(count, 1, *PORTRAIT.size), torch.full((count,), float(yaw)))


def paint_left(kept, given, training=False):
    """At each place, each picture's paint as a share of what it would be if nothing were kept."""
    painting = Generator(PAINTING)
    keeping = grown_from(painting, replace(PAINTING, kept=kept)).train(training)
    with torch.no_grad():
        shares = keeping.paint_person(given).layers.paint / painting.paint_person(given).layers.paint
    pixels = PORTRAIT.from_units(torch.tensor(list(PLACES.values()))).round().long()
    return {name: shares[:, 0, y, x] for name, (x, y) in zip(PLACES, pixels, strict=True)}


@pytest.mark.parametrize(("yaw", "kept"), [(25, {"cheek", "eye", "nose"}), (-55, {"cheek", "nose"}), (80, {"cheek"})])
def test_the_further_a_face_is_turned_the_less_of_it_is_kept(yaw, kept):
    assert {name for name, share in paint_left(1.0, views(yaw)).items() if share < 0.5} == kept


def test_what_the_photo_shows_on_neither_side_is_painted():
    given = views(25)
    assert paint_left(1.0, given._replace(hidden=given.hidden + 1))["cheek"] == pytest.approx(1)


def test_training_keeps_all_or_nothing_and_use_keeps_the_mean():
    assert set(paint_left(0.5, views(25, 12), training=True)["cheek"].round(decimals=3).tolist()) == {0, 1}
    assert paint_left(0.5, views(25))["cheek"] == pytest.approx(0.5)


def test_a_kept_share_can_be_given_and_taken_without_loss():
    start = Generator(PAINTING)
    again = grown_from(grown_from(start, replace(PAINTING, kept=0.5)), PAINTING)
    assert torch.equal(again(*views(50)), start(*views(50)))
