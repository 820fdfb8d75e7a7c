import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import DEMO, levels_apart, read_csv
from PIL import Image

from ftgan import Frontalizer
from ftgan.commands.frontalize import sheet
from ftgan.commands.frontalize.run import Request, frontalize_folder
from ftgan.files.images import load_image
from ftgan.files.writing import sole_writer
from ftgan.models.generators.generator import Generator, GeneratorArchitecture
from ftgan.models.storage.weights import save_model


def rows_of(out):
    return read_csv(out / "results.csv")


def written(out):
    return {row["output"]: (out / row["output"]).stat().st_mtime_ns for row in rows_of(out) if row["output"]}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_folder_is_mirrored_with_a_table_and_a_sheet(ftgan, folder, out):
    photos = folder({"a.jpg": "a_left_profile", "trip/b.jpg": "b_front"})
    Image.new("RGB", (200, 3)).save(photos / "blank.png")
    ran = ftgan("frontalize", photos, "-o", out, "--sheet")
    assert ran.status == 0
    assert "3 photos: 1 frontalized, 1 no face, 1 aligned" in ran.out
    rows = rows_of(out)
    assert (
        ",".join(rows[0]) == "source,face,status,output,x,y,width,height,yaw,message,pitch,roll,quality,warning,time_s"
    )
    assert [(row["source"], row["status"], row["output"]) for row in rows] == [
        (str(photos / "a.jpg"), "frontalized", "a.png"),
        (str(photos / "blank.png"), "no_face", ""),
        (str(photos / "trip/b.jpg"), "aligned", "trip/b.png"),
    ]
    assert float(rows[0]["yaw"]) > 60
    assert load_image(out / "sheet.png").crop((172, 12, 332, 172)).tobytes() == load_image(out / "a.png").tobytes()


def test_sheets_are_paged_and_take_no_ones_name(ftgan, folder, out, monkeypatch):
    monkeypatch.setattr(sheet, "COLUMNS", 1)
    monkeypatch.setattr(sheet, "ROWS", 1)
    ftgan("frontalize", folder({"sheet.jpg": "a_front", "z.jpg": "b_front"}), "-o", out, "--sheet")
    assert {path.name for path in out.glob("*.png")} == {"sheet.png", "sheet-2.png", "sheet.jpg.png", "z.png"}


def test_synthesized_pictures_say_so_and_carry_no_exif(ftgan, tmp_path, out):
    exif = Image.Exif()
    exif[0x013B] = "A Photographer"
    for view in ("left_quarter", "front"):
        load_image(DEMO / f"a_{view}.jpg").save(tmp_path / f"{view}.jpg", exif=exif)
    ftgan("frontalize", tmp_path, "-o", out)
    for view, synthesized in (("left_quarter", True), ("front", False)):
        with Image.open(out / f"{view}.png") as picture:
            assert ("synthesized" in picture.info["Description"].lower()) == synthesized
        assert b"Photographer" not in (out / f"{view}.png").read_bytes()


def test_odd_names_read_back_and_stay_text(ftgan, folder, out, monkeypatch):
    names = ["=a.jpg", "-b.jpg", "@c/<b>.jpg", 'Zoë, 李 [1] "x".JPG', f"{'n' * 251}.jpg"]
    monkeypatch.chdir(folder(dict.fromkeys(names, "a_front")))
    assert ftgan("frontalize", ".", "-o", out).status == 0
    rows = rows_of(out)
    assert {Path(row["source"]) for row in rows} == set(map(Path, names))
    assert "./=a.jpg" in [row["source"] for row in rows]
    assert not [row for row in rows if row["source"][0] in "=-@" or row["output"][0] in "=-@"]
    assert len(written(out)) == len(names)


def test_like_names_get_separate_pictures(ftgan, folder, out):
    first = folder({"a.jpg": "a_front", "a.png": "b_front", "x/1.jpg": "c_front", "y/1.jpg": "a_left_quarter"}, "1/p")
    second = folder({"a.jpg": "b_left_quarter"}, "2/p")
    ftgan("frontalize", first, second, first / "a.jpg", first / "x", "-o", out)
    assert len(rows_of(out)) == len({(out / name).read_bytes() for name in written(out)}) == 5


def test_a_later_run_overwrites_no_other_photos_picture(ftgan, folder, out):
    ftgan("frontalize", folder({"a.jpg": "a_front"}, "monday"), "-o", out)
    before = (out / "a.png").read_bytes()
    ftgan("frontalize", folder({"a.jpg": "b_front"}, "tuesday"), "-o", out)
    assert (out / "a.png").read_bytes() == before
    assert list(written(out)) == ["a.jpg.png"]


def test_other_files_are_passed_over_and_counted(ftgan, folder, out):
    photos = folder({"a.jpg": "a_front"})
    for name in (".DS_Store", "._a.jpg", "Thumbs.db", "notes.txt"):
        (photos / name).write_text("not a photo")
    (photos / "loop").symlink_to(photos)
    ran = ftgan("frontalize", photos, "-o", out)
    assert (ran.status, len(rows_of(out))) == (0, 1)
    assert "Passed over: 4 files" in ran.out


def test_bad_files_are_named_and_the_run_goes_on(ftgan, folder, out):
    photos = folder({"z.jpg": "a_front"})
    (photos / "cut.jpg").write_bytes((photos / "z.jpg").read_bytes()[:3000])
    (photos / "empty.jpg").touch()
    (photos / "gone.jpg").symlink_to("nowhere")
    (photos / "huge.pgm").write_bytes(b"P5 20000 10000 255\n")
    (photos / "text.jpg").write_text("hello")
    ran = ftgan("frontalize", photos, "-o", out)
    rows = rows_of(out)
    assert ran.status == 1
    assert [row["status"] for row in rows] == [*["unreadable"] * 3, "too_large", "unreadable", "aligned"]
    for row, cause in zip(rows, ["truncated", "empty", "No such file", "megapixels", "not a picture"], strict=False):
        assert cause in row["message"]
        assert row["source"] in ran.err


def test_nothing_to_do_is_status_two(ftgan, tmp_path, out):
    for source, cause in ((tmp_path / "missing", "does not exist"), (tmp_path, "No photos")):
        ran = ftgan("frontalize", source, "-o", out)
        assert (ran.status, out.exists()) == (2, False)
        assert cause in ran.err
    (tmp_path / "empty.jpg").touch()
    assert ftgan("frontalize", tmp_path, "-o", out).status == 2


def test_mixed_sizes_give_the_same_as_one_by_one(ftgan, frontalizer, tmp_path, out):
    for side in (150, 280, 900):
        load_image(DEMO / "c_right_quarter.jpg").resize((side, side)).save(tmp_path / f"{side}.png")
    ftgan("frontalize", tmp_path, "-o", out, "--device", "cpu")
    assert len(written(out)) == 3
    for row in rows_of(out):
        (alone,) = frontalizer(row["source"])
        assert levels_apart(load_image(out / row["output"]), alone.image) <= 1
        assert tuple(int(row[name]) for name in ("x", "y", "width", "height")) == alone.box


@pytest.mark.parametrize("inside", [".", "out"])
def test_outputs_among_the_inputs_are_never_read_and_overwrite_nothing(ftgan, folder, inside):
    photos = folder({"a.jpg": "a_left_quarter", "a.png": "b_front", "sheet.png": "c_front"})
    before = {path: path.read_bytes() for path in photos.iterdir()}
    for method in ("gan", "warp"):
        assert ftgan("frontalize", photos, "-o", photos / inside, "--sheet", "--method", method).status == 0
        assert {Path(row["source"]) for row in rows_of(photos / inside)} == set(before)
    assert {path: path.read_bytes() for path in before} == before


def test_an_earlier_output_folder_is_only_read_when_named(ftgan, folder, out):
    photos = folder({"a.jpg": "a_front"})
    ftgan("frontalize", photos, "-o", photos / "first")
    for source, expected in ((photos, "a.jpg"), (photos / "first", "a.png")):
        ftgan("frontalize", source, "-o", out)
        assert [Path(row["source"]).name for row in rows_of(out)] == [expected]


def test_the_users_own_results_file_is_kept(ftgan, folder):
    photos = folder({"a.jpg": "a_front"})
    (photos / "results.csv").write_text("exam,mark\n")
    assert ftgan("frontalize", photos, "-o", photos).status == 2
    assert (photos / "results.csv").read_text() == "exam,mark\n"


def test_only_what_changed_is_redone(ftgan, folder, out, tmp_path):
    photos = folder({"a.jpg": "a_left_quarter", "b.jpg": "b_left_quarter"})
    save_model(tmp_path / "other.safetensors", Generator(GeneratorArchitecture(channels=2)), [])
    ftgan("frontalize", photos, "-o", out)

    def redone(*options):
        before = {path.name: path.stat().st_mtime_ns for path in out.glob("*.png")}
        assert ftgan("frontalize", photos, "-o", out, *options).status == 0
        return [name for name, time in written(out).items() if before.get(name) != time]

    assert redone() == []
    shutil.copy(DEMO / "c_left_quarter.jpg", photos / "b.jpg")
    assert redone() == ["b.jpg.png"]
    (out / "a.png").unlink()
    assert redone() == ["a.png"]
    assert redone("--model", tmp_path / "other.safetensors") == ["a.png", "b.jpg.png"]
    assert redone("--method", "warp") == ["a.png", "b.jpg.png"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_goes_on(ftgan, folder, out, stop):
    photos = folder({f"{i:02}.jpg": "a_left_quarter" for i in range(40)})
    command = [sys.executable, "-m", "ftgan", "frontalize", photos, "-o", out]
    # A shell's background jobs inherit an ignored SIGINT.
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while not (out / "02.png").exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    first = (out / "00.png").stat().st_mtime_ns
    assert not (out / "39.png").exists()
    assert ftgan("frontalize", photos, "-o", out).status == 0
    assert written(out)["00.png"] == first
    assert len(written(out)) == len(list(out.glob("*.png"))) == 40
    assert not list(out.glob("*.partial"))


def test_a_full_disk_is_one_line_and_no_half_file(ftgan, folder, out, monkeypatch):
    def fill_up(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    ran = ftgan("frontalize", folder({"a.jpg": "a_front"}), "-o", out)
    assert (ran.status, ran.err) == (2, f"ftgan: {out / 'a.png'}: No space left on device\n")
    assert {path.name for path in out.iterdir()} <= {".ftgan.lock", ".ftgan.sqlite"}


def test_an_unwritable_or_busy_output_is_one_line(ftgan, folder, out):
    photos = folder({"a.jpg": "a_front"})
    with sole_writer(out):
        for target, cause in ((photos / "a.jpg" / "out", "Not a directory"), (out, "Another ftgan process")):
            ran = ftgan("frontalize", photos, "-o", target)
            assert (ran.status, ran.err.count("\n")) == (2, 1)
            assert cause in ran.err


@pytest.mark.skipif(sys.platform != "linux", reason="reads memory from /proc")
def test_memory_does_not_grow_with_the_number_of_photos(frontalizer, tmp_path, out, monkeypatch):
    (face,), resident = frontalizer(DEMO / "a_front.jpg"), []

    def found(self, photos):
        resident.extend(
            [int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")] * len(photos)
        )
        return [(i, None, replace(face, image=Image.new("RGB", (400, 400), "tan"))) for i in range(len(photos))]

    monkeypatch.setattr(Frontalizer, "work_through", found)
    for i in range(400):
        (tmp_path / f"{i}.jpg").symlink_to(DEMO / "a_front.jpg")
    frontalize_folder(frontalizer, Request([tmp_path], out, sheet=True))
    # Keeping every photo, or every face, would take 100 MB or more.
    assert len(resident) == 400
    assert resident[-1] - resident[79] < 20e6
