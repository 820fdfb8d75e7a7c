"""Dlib's network in torch."""

import numpy as np
from conftest import DEMO

from ftgan.files.images import load_image
from ftgan.models.recognizers.published import load_dlib
from recognition.interface import stock_embedding


def test_it_gives_the_numbers_of_dlibs_own_code(dlib):
    unported = load_dlib(ported=False)
    for name in ("a_front", "b_left_quarter", "c_right_quarter"):
        photo = load_image(DEMO / f"{name}.jpg")
        assert np.abs(stock_embedding(dlib, photo) - stock_embedding(unported, photo)).max() < 1e-5
