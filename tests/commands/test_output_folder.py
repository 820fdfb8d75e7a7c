"""A run destroys only what can be made again."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from conftest import DEMO, read_csv
from PIL import Image

from ftgan import Frontalizer, FtganError
from ftgan.commands.frontalize import ledger
from ftgan.commands.frontalize.run import Request, frontalize_folder
from ftgan.files.images import load_image


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="module")
def aligner():
    return Frontalizer("align", device="cpu")


def pictures(out):
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*.png") if path.is_file()}


def outputs(out):
    return [row["output"] for row in read_csv(out / "results.csv")]


def test_the_other_faces_pictures_stay(aligner, tmp_path, out):
    group = Image.new("RGB", (560, 280))
    for x, name in ((0, "a_front"), (280, "b_left_quarter")):
        group.paste(load_image(DEMO / f"{name}.jpg"), (x, 0))
    group.save(tmp_path / "group.png")
    frontalize_folder(Frontalizer("align", faces="all", device="cpu"), Request([tmp_path / "group.png"], out))
    assert outputs(out) == ["group.png", "group_face1.png"]
    second = pictures(out)["group_face1.png"]
    frontalize_folder(aligner, Request([tmp_path / "group.png"], out))
    assert (outputs(out), len(pictures(out)), pictures(out)["group_face1.png"]) == (["group.png"], 2, second)


def test_a_reused_card_loses_no_picture(aligner, tmp_path, out):
    """BMPs, so that only their content tells the photos apart."""
    card, names = tmp_path / "IMG.bmp", []
    for photo in ("a_front", "b_front", None, "a_front"):
        before = pictures(out)
        (load_image(DEMO / f"{photo}.jpg") if photo else Image.new("RGB", (280, 280))).save(card)
        os.utime(card, (0, 0))
        frontalize_folder(aligner, Request([card], out))
        assert before.items() <= pictures(out).items()
        names += outputs(out)
    assert names == ["IMG.png", "IMG.bmp.png", "", "IMG.png"]


def test_a_photo_with_new_tags_is_the_same_photo(frontalizer, aligner, folder, out):
    photos = folder({"a.jpg": "a_left_quarter"})
    frontalize_folder(aligner, Request([photos], out))
    jpeg = (photos / "a.jpg").read_bytes()
    (photos / "a.jpg").write_bytes(jpeg[:2] + b"\xff\xfe\x00\x09holiday" + jpeg[2:])
    frontalize_folder(frontalizer, Request([photos], out))
    assert list(pictures(out)) == ["a.png"]


def test_retouched_pictures_and_sheets_are_kept(frontalizer, aligner, folder, out):
    photos = folder({"a.jpg": "a_left_quarter"})
    frontalize_folder(aligner, Request([photos], out, sheet=True))
    # An editor may keep the mark, and the time.
    for path in (out / "a.png", out / "sheet.png"):
        status = path.stat()
        path.write_bytes(path.read_bytes() + b"a caption")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    retouched = pictures(out)
    for method in (aligner, frontalizer):
        frontalize_folder(method, Request([photos], out, sheet=True))
        assert retouched.items() <= pictures(out).items()
        assert (outputs(out), pictures(out).keys() - retouched) == (["a.jpg.png"], {"a.jpg.png", "sheet-2.png"})


def test_replaced_pictures_are_counted_and_their_sheet_goes(frontalizer, aligner, folder, out):
    photos = folder({"a.jpg": "a_left_quarter", "b.jpg": "b_left_profile"})
    frontalize_folder(aligner, Request([photos], out, sheet=True))
    (photos / "a.jpg").touch()
    (photos / "b.jpg").touch()
    assert "Replaced" not in str(frontalize_folder(aligner, Request([photos], out)))
    assert set(pictures(out)) == {"a.png", "b.png", "sheet.png"}
    summary = str(frontalize_folder(frontalizer, Request([photos], out)))
    assert "Replaced: 2 pictures" in summary
    assert "Removed the sheets" in summary
    assert set(pictures(out)) == {"a.png", "b.png"}


@pytest.mark.parametrize("written", [False, True])
def test_a_run_stopped_around_a_write_leaves_no_duplicate(frontalizer, aligner, folder, out, monkeypatch, written):
    photos, write = folder({"a.jpg": "a_left_quarter"}), ledger.write_whole
    frontalize_folder(aligner, Request([photos], out))
    first = pictures(out)

    def stop(path, content):
        if written:
            write(path, content)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ledger, "write_whole", stop)
        frontalize_folder(frontalizer, Request([photos], out))
    frontalize_folder(aligner, Request([photos], out))
    assert pictures(out) == first


def test_a_photo_and_a_folder_may_want_one_name(aligner, folder, out):
    frontalize_folder(
        aligner, Request([folder({"trip.jpg": "a_front", "trip.png/1.jpg": "b_front", "x.jpg": "c_front"})], out)
    )
    assert outputs(out) == ["trip.jpg.png", "trip.png/1.png", "x.png"]
    frontalize_folder(aligner, Request([folder({"x.png/1.jpg": "a_front", "x.png/2.jpg": "b_front"}, "later")], out))
    assert outputs(out) == ["x.png-2/1.png", "x.png-2/2.png"]
    assert len(pictures(out)) == 5


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_give_visible_pictures_that_read_back(ftgan, folder, out):
    names = [os.fsdecode(name) for name in (b"\xe4\xf6.jpg", b"\xfc/\xe9.jpg")]
    assert ftgan("frontalize", folder(dict.fromkeys(names, "a_front")), "-o", out, "--sheet").status == 0
    assert outputs(out) == ["%E4%F6.png", "%FC/%E9.png"]
    assert set(pictures(out)) == {*outputs(out), "sheet.png"}


def test_a_full_disk_under_the_ledger_is_one_line(ftgan, folder, out, monkeypatch):
    connect = sqlite3.connect

    def on_a_full_disk(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    photos = folder({"a.jpg": "a_front"})
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", on_a_full_disk)
        ran = ftgan("frontalize", photos, "-o", out)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert f"{out / ledger.LEDGER}: database or disk is full. Free some space" in ran.err
    assert ftgan("frontalize", photos, "-o", out).status == 0


def test_a_damaged_or_newer_ledger_is_named(aligner, folder, out):
    photos = folder({"a.jpg": "a_front"})
    frontalize_folder(aligner, Request([photos], out))
    with closing(sqlite3.connect(out / ledger.LEDGER)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(FtganError, match="newer version"):
        frontalize_folder(aligner, Request([photos], out))
    shutil.copy(DEMO / "a_front.jpg", out / ledger.LEDGER)
    with pytest.raises(FtganError, match=r"\.sqlite is damaged\. Delete it"):
        frontalize_folder(aligner, Request([photos], out))
    (out / ledger.LEDGER).unlink()
    frontalize_folder(aligner, Request([photos], out))
    assert list(pictures(out)) == ["a.png"]


def test_a_table_with_fewer_columns_is_replaced_but_not_one_with_the_users(aligner, folder, out):
    photos = folder({"a.jpg": "a_front"})
    out.mkdir()
    (out / "results.csv").write_text("source,face,status,output\n")
    frontalize_folder(aligner, Request([photos], out))
    (out / "results.csv").write_text("source,face,status,output,my notes\n")
    with pytest.raises(FtganError, match="holds something else"):
        frontalize_folder(aligner, Request([photos], out))
