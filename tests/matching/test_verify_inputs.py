"""Synthesized pictures, group photos and threads."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import DEMO
from PIL import Image

from ftgan import Matcher
from ftgan.files.images import load_image


@pytest.fixture(scope="module")
def matcher(mobilefacenet):
    return Matcher()


def test_a_synthesized_picture_is_never_judged_but_an_aligned_one_is(matcher, frontalizer, tmp_path):
    photo = DEMO / "b_front.jpg"
    (guess,), (aligned,) = frontalizer.batch([DEMO / "b_left_quarter.jpg", photo])
    guess.save(tmp_path / "guess.jpg")
    for pair in ((guess.image, photo), (photo, (tmp_path / "guess.jpg").read_bytes())):
        result = matcher.verify(*pair)
        assert (result.match, result.threshold, "synthesized" in result.message) == (False, 0, True)
    assert matcher.verify(aligned.image, photo)


def test_verify_says_which_of_several_faces_it_used(matcher):
    group = Image.new("RGB", (560, 340), "white")
    group.paste(load_image(DEMO / "a_front.jpg").resize((220, 220)))
    group.paste(load_image(DEMO / "b_front.jpg").resize((340, 340)), (220, 0))
    result = matcher.verify(DEMO / "b_front.jpg", group)
    assert result.match
    assert (
        int(re.fullmatch(r"Of the 2 faces in the second picture, the largest .* x=(\d+), .*", result.message)[1]) > 220
    )


def test_threads_get_the_serial_results(recognizer):
    matcher = Matcher(recognizer)
    photos = [DEMO / f"{name}.jpg" for name in ("a_front", "b_left_quarter", "c_right_profile", "b_front")]
    serial = [matcher.templates(photo)[0].embedding for photo in photos]
    with ThreadPoolExecutor(4) as pool:
        shared = [template.embedding for (template,) in pool.map(matcher.templates, photos)]
    assert np.allclose(shared, serial, atol=1e-4)
