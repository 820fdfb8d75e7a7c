"""One picture, or one row, for each person of a video."""

import json

import numpy as np
import pytest
from clips import demo, dissolved, shot, shots, write_clip
from conftest import DEMO, read_csv
from PIL import ImageDraw, ImageFilter, ImageOps

from ftgan import Frontalizer, Matcher
from ftgan.data.layouts import read_photos
from ftgan.files.images import load_image


@pytest.fixture
def run(ftgan, mobilefacenet, tmp_path):
    def frontalize(*arguments):
        ran = ftgan("frontalize", *arguments, "-o", tmp_path / "out")
        return ran, read_csv(tmp_path / "out" / "results.csv")

    return frontalize


@pytest.fixture(scope="module")
def everyone(mobilefacenet):
    return Frontalizer(faces="all", device="cpu")


def test_the_most_seen_person_gets_a_picture_from_their_best_frame(run, frontalizer, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", shots(demo("a_front", "b_front", "b_front", "b_front"), 0.5))
    ran, (row,) = run(clip, "--sheet")
    assert (ran.out.startswith("1 video: 1 aligned"), row["output"]) == (True, "clip.png")
    assert 0.5 <= float(row["time_s"]) < 2
    made, expected = load_image(tmp_path / "out" / "clip.png"), frontalizer(DEMO / "b_front.jpg")[0].image
    assert np.abs(np.array(made, float) - np.array(expected)).mean() < 6
    assert "Kept from an earlier run" in run(clip, "--sheet")[0].out


def test_most_seen_is_by_all_of_a_persons_shots(everyone, tmp_path):
    speaker = demo("b_left_quarter", "b_front", "b_right_profile", "b_right_quarter")
    clip = write_clip(tmp_path / "clip.mp4", [*shots(speaker, 1), *shot(*demo("c_front"), 2)])
    first, second = everyone.video(clip)
    assert [first.first_s, first.last_s, second.first_s] == pytest.approx([0, 11 / 3, 4])


def test_no_odd_file_ends_the_run(run, folder, tmp_path):
    whole = write_clip(tmp_path / "whole.mkv", shot(*demo("a_front"), 4)).read_bytes()
    photos = folder({"z.jpg": "a_front"})
    (photos / "half.mkv").write_bytes(whole[: len(whole) // 3])
    (photos / "list.mp4").write_text("ffconcat version 1.0\nfile half.mkv\n")
    (photos / "odd.mkv").write_bytes(whole.replace(b"V_MPEG4/ISO/AVC", b"V_MPEG4/ISO/QQQ"))
    ran, rows = run(photos)
    assert ([row["status"] for row in rows], ran.status) == (["aligned", "unreadable", "unreadable", "aligned"], 1)
    assert "cut off" in rows[0]["message"] in ran.err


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

    pictures = [*views("01", range(-75, 16, 15)), *views("02", (15, 30, 45)), *views("01", (90, 75))]
    _, (first, second) = run(write_clip(tmp_path / "clip.mp4", shots(pictures, 1 / 3)), "--faces", "all")
    assert (first["status"], first["output"], second["output"]) == ("aligned", "clip.png", "clip_face1.png")
    assert 7 / 3 <= float(second["time_s"]) + 0.01 < 10 / 3


def test_ten_shots_of_someone_over_the_years_are_one_person(everyone, data, tmp_path):
    for person in ("002", "005", "009"):
        fronts = sorted((data.parent / "cfp" / "Data" / "Images" / person / "frontal").iterdir())
        frames = [ImageOps.expand(ImageOps.pad(load_image(path), (200, 240)), 40) for path in fronts]
        assert len(everyone.video(write_clip(tmp_path / "clip.mp4", shots(frames, 1 / 3), b="400k"))) == 1


def test_a_cut_between_people_in_one_studio_and_pose_merges_nobody(run, data, tmp_path):
    fronts = [load_image(path) for path in sorted((data / "london" / "neutral_front").glob("*.jpg"))[:15]]
    _, rows = run(write_clip(tmp_path / "clip.mp4", shots(fronts, 1 / 3)), "--faces", "all")
    assert sorted(round(3 * float(row["time_s"])) for row in rows) == list(range(15))


@pytest.mark.parametrize("dissolve_s", [0.5, 1, 2])
def test_a_dissolve_leaves_two_people_and_none_of_its_frames_is_used(everyone, data, tmp_path, dissolve_s):
    fronts = sorted((data / "london" / "neutral_front").glob("*.jpg"))[round(4 * dissolve_s) :]
    first, second = (shot(load_image(path), 1.5 + dissolve_s) for path in fronts[:2])
    faces = everyone.video(write_clip(tmp_path / "clip.mp4", dissolved(first, second, dissolve_s)))
    before, after = sorted(face.time_s for face in faces)
    assert (before < 1.5, after >= 1.5 + dissolve_s) == (True, True)


def test_open_eyes_win_over_a_sharper_frame_with_shut_ones(everyone, tmp_path):
    (face,) = everyone.locator(*demo("b_front"))
    shut, points = face.photo.copy(), [tuple(point) for point in face.keypoints.tolist()]
    skin, draw = face.photo.getpixel(tuple(face.keypoints[28].int().tolist())), ImageDraw.Draw(shut)
    for eye in (points[36:42], points[42:48]):
        draw.polygon(eye, skin)
        draw.line([*eye, eye[0]], skin, 5)
        draw.line([eye[3], eye[4], eye[5], eye[0]], "#403028", 2)
    soft = face.photo.filter(ImageFilter.GaussianBlur(1))
    (made,) = everyone.video(write_clip(tmp_path / "clip.mp4", [shut] * 12 + [soft] * 4 + [shut] * 8))
    assert made.time_s == 1


def test_identify_and_embed_give_a_row_for_each_person_with_their_times(ftgan, mobilefacenet, folder, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", shots(demo("b_left_quarter", "c_front", "b_right_quarter"), 1))
    known = folder({"ann.jpg": "a_front", "bob.jpg": "b_front"})
    assert ftgan("identify", known, clip, "-o", tmp_path / "m.csv").out.startswith("1 video: ")
    rows = [(row["match"], row["first_s"], row["last_s"]) for row in read_csv(tmp_path / "m.csv")]
    assert rows == [("true", "0.0", "2.667"), ("false", "1.0", "1.667")]
    ftgan("embed", clip, "-o", tmp_path / "faces.jsonl")
    assert [json.loads(line)["first_s"] for line in (tmp_path / "faces.jsonl").read_text().splitlines()] == [0, 1]
    assert [found.name for found in Matcher().gallery(known).identify_video(clip)] == ["bob", None]
