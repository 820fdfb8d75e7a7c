import av
import numpy as np
import pytest
from conftest import DEMO, read_csv
from PIL import Image

from ftgan.data.layouts import read_photos
from ftgan.files.images import load_image

RATE = 12


def write_clip(path, pictures, frames_each=6, rotation=0):
    """Each picture drifts sideways a little while it is shown."""
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", RATE, bit_rate=3_000_000)
        stream.width, stream.height = pictures[0].rotate(rotation, expand=True).size
        stream.set_display_rotation(rotation)
        for picture in pictures:
            for shift in range(frames_each):
                moved = picture.transform(picture.size, Image.Transform.AFFINE, (1, 0, shift / 2, 0, 1, 0), 2)
                container.mux(stream.encode(av.VideoFrame.from_image(moved.rotate(-rotation, expand=True))))
        container.mux(stream.encode())
    return path


def demo(*names):
    return [load_image(DEMO / f"{name}.jpg").crop((0, 0, 300, 280)) for name in names]


@pytest.fixture
def run(ftgan, tmp_path):
    def frontalize(*arguments):
        ran = ftgan("frontalize", *arguments, "-o", tmp_path / "out")
        return ran, read_csv(tmp_path / "out" / "results.csv")

    return frontalize


def test_the_most_seen_person_gets_a_picture_from_their_best_frame(run, frontalizer, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", demo("a_front", "b_front", "b_front", "b_front"))
    ran, (row,) = run(clip, "--sheet")
    assert (ran.out.startswith("1 video: 1 aligned"), row["output"]) == (True, "clip.png")
    assert 0.5 <= float(row["time_s"]) < 2
    made, expected = load_image(tmp_path / "out" / "clip.png"), frontalizer(DEMO / "b_front.jpg")[0].image
    assert np.abs(np.array(made, float) - np.array(expected)).mean() < 6
    assert "Kept from an earlier run" in run(clip, "--sheet")[0].out


def test_a_phones_rotation_flag_is_honoured(run, frontalizer, tmp_path):
    _, (row,) = run(write_clip(tmp_path / "phone.mov", demo("b_left_quarter"), rotation=90), "--size", 256)
    assert abs(float(row["roll"])) < 10
    assert abs(int(row["x"]) - frontalizer(DEMO / "b_left_quarter.jpg")[0].box[0]) < 10


def test_a_cut_off_file_gives_what_it_holds(run, tmp_path):
    whole = write_clip(tmp_path / "whole.mkv", demo("a_front"), frames_each=48).read_bytes()
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "half.mkv").write_bytes(whole[: len(whole) // 3])
    (tmp_path / "in" / "list.mp4").write_text("ffconcat version 1.0\nfile half.mkv\n")
    ran, (half, playlist) = run(tmp_path / "in")
    assert (half["status"], playlist["status"], ran.status) == ("aligned", "unreadable", 1)
    assert "cut off" in half["message"] in ran.err


def test_without_pyav_the_summary_says_what_to_install(run, folder, monkeypatch):
    photos = folder({"a.jpg": "a_front"})
    (photos / "clip.mp4").touch()
    monkeypatch.setattr("ftgan.files.video.find_spec", lambda name: None)
    ran, rows = run(photos)
    assert (len(rows), "1 video. To read videos, run: pip install av" in ran.out) == (1, True)


def test_a_turning_head_is_one_person_and_so_is_one_who_comes_back(run, data, tmp_path):
    def views(name, yaws):
        own = {
            one.yaw: one.path
            for one in read_photos(data / "hpid")
            if (one.name, one.sitting, one.tilt) == (name, "1", 0)
        }
        return [load_image(own[yaw]) for yaw in yaws]

    pictures = [*views("01", range(-75, 16, 15)), *views("02", (15, 30, 45)), *views("01", (15, 30))]
    _, (first, second) = run(write_clip(tmp_path / "clip.mp4", pictures, frames_each=4), "--faces", "all")
    assert (first["status"], first["output"], second["output"]) == ("aligned", "clip.png", "clip_face1.png")
    assert 7 / 3 <= float(second["time_s"]) + 0.01 < 10 / 3


def test_a_cut_between_people_in_one_studio_and_pose_merges_nobody(run, data, tmp_path):
    fronts = [load_image(path) for path in sorted((data / "london" / "neutral_front").glob("*.jpg"))[:15]]
    _, rows = run(write_clip(tmp_path / "clip.mp4", fronts, frames_each=4), "--faces", "all")
    assert sorted(round(3 * float(row["time_s"])) for row in rows) == list(range(15))
