"""What a caller may hand to a `Frontalizer`, and from where."""

from concurrent.futures import ThreadPoolExecutor

from conftest import DEMO, levels_apart
from PIL import Image

from ftgan import Frontalizer
from ftgan.files.images import load_image
from ftgan.files.marks import is_synthesized

PHOTOS = [DEMO / f"{name}.jpg" for name in ("a_front", "b_left_quarter", "c_right_profile", "a_left_profile")]


def test_an_iterator_of_bytes_gives_each_photos_faces(frontalizer):
    blank = Image.new("RGB", (30, 30))
    found = frontalizer.batch(iter([blank, *(photo.read_bytes() for photo in PHOTOS)]))
    assert [[face.box for face in faces] for faces in found] == [[], *([frontalizer(one)[0].box] for one in PHOTOS)]


def test_what_is_made_from_a_synthesized_picture_is_synthesized(frontalizer, tmp_path):
    (guess,), (aligned,) = frontalizer.batch([DEMO / "a_left_quarter.jpg", DEMO / "a_front.jpg"])
    guess.image.save(tmp_path / "guess.png")
    aligner = Frontalizer("align", device="cpu")
    for (face,) in (
        frontalizer(guess.image),
        aligner(tmp_path / "guess.png"),
        aligner(guess.image, [(30, 34, 100, 106)]),
    ):
        face.save(tmp_path / "again.jpg")
        assert face.synthesized
        assert is_synthesized(load_image(tmp_path / "again.jpg"))
    assert not frontalizer(aligned.image)[0].synthesized


def test_threads_get_the_serial_pictures(frontalizer):
    serial = [frontalizer(photo)[0].image for photo in PHOTOS]
    with ThreadPoolExecutor(4) as pool:
        for (face,), picture in zip(pool.map(frontalizer, PHOTOS), serial, strict=True):
            assert levels_apart(face.image, picture) <= 1
