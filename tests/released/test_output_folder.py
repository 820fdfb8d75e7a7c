"""An output folder of version 0.3.0 goes on. It was written by `ftgan frontalize photos -o out`."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import DEMO, read_csv
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ftgan import Frontalizer
from ftgan.commands.frontalize.ledger_format import fits_stamp
from ftgan.commands.frontalize.run import Request, frontalize_folder
from ftgan.files.images import load_image
from ftgan.files.marks import is_marked, is_synthesized

OUT = Path(__file__).parent / "0.3.0" / "out"


@pytest.fixture
def photos(folder):
    return folder({"a.jpg": "a_left_profile", "trip/b.jpg": "b_front"})


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(OUT, tmp_path / "out")


def pictures(out):
    return {path.relative_to(out).as_posix() for path in out.rglob("*.png")}


def test_its_marks_are_understood():
    assert [is_synthesized(load_image(OUT / name)) for name in ("a.png", "trip/b.png")] == [True, False]
    assert is_marked(OUT / "trip/b.png")


def test_it_goes_on_without_duplicates_or_its_stale_sheet(frontalizer, photos, out):
    # 0.3.0 wrote sheets as it wrote pictures, and kept no record of them.
    shutil.copy(out / "a.png", out / "sheet.png")
    assert "Replaced: 2 pictures" in str(frontalize_folder(frontalizer, Request([photos], out)))
    assert "Kept from an earlier run: 2 photos" in str(frontalize_folder(frontalizer, Request([photos], out)))
    frontalize_folder(Frontalizer("align", device="cpu"), Request([photos], out))
    assert pictures(out) == {row["output"] for row in read_csv(out / "results.csv")} == {"a.png", "trip/b.png"}


def test_its_retouched_pictures_and_those_of_replaced_photos_are_kept(frontalizer, photos, out):
    with Image.open(OUT / "a.png") as picture:
        mark = PngInfo()
        for key, text in picture.text.items():
            mark.add_text(key, text)
        picture.rotate(3).save(out / "a.png", pnginfo=mark)
    shutil.copy(DEMO / "c_front.jpg", photos / "trip/b.jpg")
    before = {name: (out / name).read_bytes() for name in pictures(out)}
    frontalize_folder(frontalizer, Request([photos], out))
    assert {name: (out / name).read_bytes() for name in before} == before
    assert pictures(out) - set(before) == {"a.jpg.png", "trip/b.jpg.png"}


def test_a_name_that_it_reserved_before_a_kill_is_used(frontalizer, photos, out):
    (out / "a.png").unlink()
    with closing(sqlite3.connect(out / ".ftgan.sqlite", isolation_level=None)) as db:
        db.execute("DELETE FROM finished WHERE rows LIKE '%a.png%'")
    frontalize_folder(frontalizer, Request([photos], out))
    assert pictures(out) == {"a.png", "trip/b.png"}


def test_size_alone_does_not_identify_an_uncompressed_photo(tmp_path):
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "a.bmp")
    size, modified_ns = photo.stat().st_size, photo.stat().st_mtime_ns
    assert [fits_stamp(photo, f"{size}:{time}:0") for time in (modified_ns, 1)] == [True, False]
