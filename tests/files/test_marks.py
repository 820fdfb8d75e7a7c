import pickle

import pytest
from conftest import DEMO
from PIL import ExifTags, Image

from ftgan import FtganError
from ftgan.files.images import load_image
from ftgan.files.marks import is_marked, is_synthesized, marked, save_marked

FORMATS = {"a.png": "PNG", "a.jpg": "JPEG", "a.JPEG": "JPEG", "a.webp": "WEBP", "a.avif": "AVIF", "a.tif": "TIFF"}


@pytest.fixture
def picture():
    return Image.new("RGB", (32, 32), "tan")


@pytest.mark.parametrize("synthesized", [True, False])
@pytest.mark.parametrize(("name", "kind"), [*FORMATS.items(), ("no suffix", "PNG")])
def test_a_saved_picture_has_its_suffixs_format_and_the_mark(picture, tmp_path, name, kind, synthesized):
    path = tmp_path / name
    save_marked(picture, path, synthesized)
    assert is_marked(path)
    with Image.open(path) as opened:
        assert opened.format == kind
        assert {is_synthesized(load_image(source)) for source in (path, path.read_bytes(), opened)} == {synthesized}


@pytest.mark.parametrize("name", [*FORMATS, "a.heic"])
def test_pillows_own_save_keeps_the_mark(picture, tmp_path, name):
    pickle.loads(pickle.dumps(marked(picture, synthesized=True))).save(tmp_path / name)
    picture.save(tmp_path / f"plain-{name}")
    assert is_synthesized(load_image(tmp_path / name))
    assert not is_marked(tmp_path / f"plain-{name}")


def test_the_mark_joins_the_callers_exif(picture, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Ann"
    marked(picture, synthesized=True).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as opened:
        assert (opened.getexif()[ExifTags.Base.Artist], is_synthesized(opened)) == ("Ann", True)


def test_the_mark_survives_changes_in_memory(picture):
    assert is_synthesized(load_image(marked(picture, synthesized=True).resize((64, 64)).convert("LA")))
    assert not is_synthesized(load_image(DEMO / "a_front.jpg"))


def test_a_format_without_metadata_is_refused(picture, tmp_path):
    with pytest.raises(FtganError, match=r"can't mark a \.bmp"):
        save_marked(picture, tmp_path / "a.bmp", synthesized=True)
    assert not list(tmp_path.iterdir())
