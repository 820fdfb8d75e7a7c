import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch
from conftest import DEMO, VIEWS, read_csv
from PIL import Image

from alignment.geometry.canvas import cut_canvas, to_picture
from alignment.geometry.frames import CANVAS
from alignment.head.face3d import Pose
from ftgan import Frontalizer, FtganError, UnreadableImageError
from ftgan.files.images import load_image
from ftgan.training.faces.augment import clutter


@pytest.mark.parametrize(("view", "yaw"), VIEWS.items())
def test_every_view_comes_out_facing_the_front(frontalizer, view, yaw):
    (face,) = frontalizer(DEMO / f"a_{view}.jpg")
    assert face.yaw == pytest.approx(yaw, abs=22)
    assert face.synthesized == (yaw != 0)
    assert (face.image.size, face.keypoints.shape) == ((160, 160), (68, 2))
    assert abs(frontalizer(face.image)[0].yaw) < 8


def test_methods_differ_on_a_side_view_and_agree_on_a_front(frontalizer):
    methods = frontalizer, Frontalizer("warp", device="cpu"), Frontalizer("align", device="cpu")
    for view, distinct in (("left_quarter", 3), ("front", 1)):
        assert len({method(DEMO / f"b_{view}.jpg")[0].image.tobytes() for method in methods}) == distinct


def test_nothing_jumps_once_synthesis_begins(frontalizer, monkeypatch):
    face = frontalizer.locator.largest(load_image(DEMO / "a_left_quarter.jpg"))
    pictures = []
    for yaw in np.arange(15.1, 55, 2):
        monkeypatch.setattr(Pose, "yaw", float(yaw))
        pictures.append(np.array(frontalizer.render([face])[0].image, float))
    steps = np.abs(np.diff(pictures, axis=0)).mean((1, 2, 3))
    assert steps.max() < np.abs(pictures[-1] - pictures[0]).mean() / 3


def test_paths_pictures_and_arrays_agree(frontalizer):
    path = DEMO / "b_right_quarter.jpg"
    with Image.open(path) as picture:
        assert len({frontalizer(one)[0].image.tobytes() for one in (path, str(path), picture, np.array(picture))}) == 1


@pytest.mark.parametrize("size", [(300, 300), (400, 3), (1, 1), (21, 5000)])
def test_no_face_is_an_empty_list(frontalizer, size):
    assert frontalizer(Image.new("RGB", size, "tan")) == []


def test_a_busy_background_alone_is_no_face(frontalizer):
    torch.manual_seed(0)
    assert not any(frontalizer.batch([to_picture(one) for one in clutter(12, torch.Size((240, 320)), 1)]))


def test_a_group_gives_the_largest_face_or_all(frontalizer):
    group = Image.new("RGB", (700, 400), "white")
    group.paste(load_image(DEMO / "a_left_quarter.jpg"), (0, 50))
    group.paste(load_image(DEMO / "b_front.jpg").resize((400, 400)), (300, 0))
    assert [face.box[0] > 300 for face in frontalizer(group)] == [True]
    assert [face.box[0] > 300 for face in Frontalizer(faces="all")(group)] == [True, False]


def test_a_face_at_the_border_is_padded_and_stays_in_place(frontalizer):
    photo = load_image(DEMO / "a_front.jpg")
    (whole,) = frontalizer(photo)
    left, top = whole.box[:2]
    (cut,) = frontalizer(photo.crop((left, top, 280, 280)))
    assert np.abs(cut.keypoints + np.array([left, top]) - whole.keypoints).mean() < 2
    assert (128, 128, 128) not in {colour for _, colour in cut.image.crop((0, 0, 30, 10)).getcolors(300)}
    middle = (50, 50, 110, 120)
    assert np.abs(np.array(cut.image.crop(middle), float) - np.array(whole.image.crop(middle))).mean() < 8


@pytest.mark.parametrize("view", VIEWS)
def test_a_tight_crop_is_found(frontalizer, view):
    photo = load_image(DEMO / f"b_{view}.jpg")
    (whole,) = frontalizer(photo)
    x, y, width, height = whole.box
    side = min(width, height)
    top = y + (height - side) * 2 // 3
    (tight,) = frontalizer(photo.crop((x, top, x + side, top + side)).resize((112, 112)))
    assert tight.yaw == pytest.approx(whole.yaw, abs=15)


def test_fine_detail_does_not_alias():
    stripes = Image.fromarray(np.tile(np.array([0, 255], np.uint8), (3000, 1500))).convert("RGB")
    assert np.array(cut_canvas(stripes, torch.tensor([1500, 1500, 2900 / CANVAS.span, 0]))).std() < 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_fifty_megapixels_take_under_one_and_a_half_gigabytes(tmp_path):
    large = Image.new("RGB", (8660, 5780), "white")
    large.paste(load_image(DEMO / "a_left_quarter.jpg").resize((4200, 4200)), (2000, 800))
    exif = Image.Exif()
    exif[0x0112] = 6
    large.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "large.jpg", exif=exif)
    program = (
        "import atexit, ftgan.cli; atexit.register(lambda: print(open('/proc/self/status').read())); ftgan.cli.main()"
    )
    arguments = ["frontalize", tmp_path / "large.jpg", "-o", tmp_path / "out", "--sheet", "--device", "cpu"]
    printed = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True)
    assert int(printed.stdout.split("VmHWM:")[1].split()[0]) * 1024 < 1.5e9
    (row,) = read_csv(tmp_path / "out" / "results.csv")
    assert row["status"] == "frontalized"
    assert 2000 < int(row["x"]) < 4100 < int(row["x"]) + int(row["width"]) < 6200


@pytest.mark.parametrize("options", [{"method": "magic"}, {"faces": "some"}, {"device": "gpu"}, {"device": "cuda:99"}])
def test_wrong_options_are_explained(options):
    with pytest.raises(FtganError, match=next(iter(options.values()))):
        Frontalizer(**options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_agrees_with_the_cpu(frontalizer, monkeypatch):
    monkeypatch.delenv("FTGAN_FLOAT32", raising=False)
    pictures = [one(DEMO / "a_left_profile.jpg")[0].image for one in (frontalizer, Frontalizer(device="cuda"))]
    assert np.abs(np.array(pictures[0], float) - np.array(pictures[1])).mean() < 3


def test_a_stream_gives_each_photos_faces_or_error_in_order_without_reading_ahead(frontalizer):
    asked = []

    def photos():
        for number in range(10_000):
            asked.append(number)
            yield [DEMO / "a_front.jpg", b"no picture", DEMO / "missing.jpg", Image.new("RGB", (30, 30))][number % 4]

    results = list(islice(frontalizer.stream(photos()), 5))
    assert [(one.position, len(one.faces), bool(one.error)) for one in results] == [
        (0, 1, False), (1, 0, True), (2, 0, True), (3, 0, False), (4, 1, False),
    ]  # fmt: skip
    assert len(asked) < 100


def test_an_error_in_a_batch_says_which_item_it_was(frontalizer):
    with pytest.raises(UnreadableImageError, match="item 1 of the photos") as caught:
        frontalizer.batch([DEMO / "a_front.jpg", b"no picture"])
    assert caught.value.position == 1
