"""Keypoint labels, the keypoint networks, and the two benchmarks that read labels."""

import shutil

import numpy as np
import pytest
import torch
from conftest import DEMO, levels_apart, read_csv
from PIL import Image

from alignment.geometry.boxes import true_box
from alignment.geometry.canvas import to_tensor
from alignment.keypoints.network import KeypointNetwork
from ftgan import Frontalizer, FtganError
from ftgan.benchmark.geometry.damage import damaged
from ftgan.data.landmarks import read_labelled
from ftgan.files.images import load_image
from ftgan.models.weights import build_keypoint_network, bundled_path, load_model, save_model
from ftgan.training.keypoints import PRESETS

NAMES = ["a_front", "a_left_quarter", "b_front", "b_right_quarter"]
QUICK = "steps = 2\nbatch_size = 2\nval_share = 0.0\nvalidation_photos = 2"


@pytest.fixture(scope="module")
def points(frontalizer):
    return {name: frontalizer(DEMO / f"{name}.jpg")[0].keypoints.astype(float).round(2) for name in NAMES}


def write_pts(path, points):
    rows = "".join(f"{x} {y}\n" for x, y in points)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"version: 1\nn_points:  {len(points)}\n{{\n{rows}}}\n")


@pytest.fixture
def w300(folder, points):
    root = folder({f"{name}.jpg": name for name in NAMES}, "300w")
    for name, own in points.items():
        write_pts(root / f"{name}.pts", own + 1)
    return root


@pytest.fixture
def imm(folder, points):
    """With iBUG's first 58 points standing in for IMM's."""
    stems = dict(zip(["01-1m", "01-3m", "02-1f", "02-4f"], NAMES, strict=True))
    root = folder({f"{stem}.jpg": name for stem, name in stems.items()}, "imm")
    for stem, name in stems.items():
        shares = (points[name][:58] + 0.5) / 280
        rows = "".join(f"0 \t4 \t{x:.8f} \t{y:.8f} \t{i} \t{i} \t{i} \t0.0 \t0.0\n" for i, (x, y) in enumerate(shares))
        (root / f"{stem}.asf").write_text(f"####\n#\n\n# number of points\n58\n\n#\n{rows}\n# host image\n{stem}.bmp\n")
    return root


@pytest.fixture
def bioid(tmp_path, points):
    (root := tmp_path / "bioid").mkdir()
    for number, (name, own) in enumerate(points.items()):
        load_image(DEMO / f"{name}.jpg").convert("L").save(root / f"BioID_{number:04}.pgm")
        marks = np.array([own[36:42].mean(0), own[42:48].mean(0), own[48], own[54], *own[17:27], own[30], *own[6:11]])
        write_pts(root / "points_20" / f"bioid_{number:04}.pts", marks)
    return root


def table(points, count, delimiter=","):
    lines = [["image", *(f"{axis}{i}" for i in range(count) for axis in "xy")]]
    lines += [[f"{name}.jpg", *map(str, own[-count:].ravel())] for name, own in points.items()]
    return "".join(delimiter.join(line) + "\n" for line in lines)


def test_every_format_gives_the_same_pixels(w300, imm, points):
    (w300 / "labels.csv").write_text(table(points, 68))
    for source, count in ((w300, 68), (w300 / "labels.csv", 68), (imm, 58)):
        photos, labels = read_labelled([source])
        assert np.allclose([labels.points[p.path] for p in photos], [own[:count] for own in points.values()], atol=1e-3)
    assert [photo.person for photo in photos] == ["imm/01", "imm/01", "imm/02", "imm/02"]


def test_labels_as_excel_and_notepad_save_them_read_the_same(w300, points):
    (w300 / "labels.csv").write_text(table(points, 5))
    clean = [read_labelled([source])[1].points for source in (w300, w300 / "labels.csv")]
    saved = table(points, 5, ";").replace(".", ",").replace(",jpg", ".jpg").replace("image;x0", "Image;X0") + ";;;\n"
    (w300 / "labels.csv").write_text(saved)
    for file in [w300 / "labels.csv", *w300.glob("*.pts")]:
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    for source, wanted in zip((w300, w300 / "labels.csv"), clean, strict=True):
        torch.testing.assert_close(list(read_labelled([source])[1].points.values()), list(wanted.values()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version: 1\nn_points: 68\n{\n1 2\n}", "holds 1 point, but gives their number as '68'"),
        ("version: 1\nn_points: 1\n{\n1 2\n}", "same number of points"),
        ("n_points: 1\n{\n1 nan\n}", "line 3: 'y' must be a number"),
        ("", "holds 0 points"),
    ],
)
def test_a_bad_label_file_is_named_with_its_fault(w300, text, cause):
    (w300 / "a_front.pts").write_text(text)
    with pytest.raises(FtganError, match=cause) as error:
        read_labelled([w300])
    assert "a_front" in str(error.value)


def test_a_table_with_a_gap_or_two_answers_is_refused(w300, points):
    text = table(points, 3)
    for bad, cause in ((text.replace("y2", "z2"), "header row"), (text + "a_front.jpg,1,2,3,4,5,6", "listed earlier")):
        (w300 / "labels.csv").write_text(bad)
        with pytest.raises(FtganError, match=cause):
            read_labelled([w300 / "labels.csv"])


def test_the_three_networks_have_the_papers_layers():
    def sizes(preset, count):
        layers = list(build_keypoint_network(PRESETS[preset].for_labels(count).network).modules())
        convolutions = [layer.weight.shape[:2] for layer in layers if isinstance(layer, torch.nn.Conv2d)]
        return convolutions, [layer.weight.shape[::-1] for layer in layers if isinstance(layer, torch.nn.Linear)]

    assert sizes("nose", 58) == ([(16, 1), (20, 16), (32, 20)], [(1280, 120), (120, 2)])
    assert sizes("five-layer", 58) == ([(16, 1), (16, 16), (32, 16), (64, 32), (64, 64)], [(960, 960), (960, 116)])
    convolutions, linear = sizes("resnet18", 68)
    assert (convolutions[0], len(convolutions), linear) == ((64, 1), 20, [(512, 136)])


@pytest.mark.parametrize(("preset", "count"), [("nose", 1), ("five-layer", 58), ("resnet18", 58), ("tiny", 58)])
def test_each_preset_trains_on_any_number_of_points(train, ftgan, config, imm, tmp_path, preset, count):
    assert train("keypoints", "--preset", preset, *config(QUICK), data=imm).status == 0
    model = load_model(KeypointNetwork, tmp_path / "run" / "model.safetensors")
    assert (model.network.count, model.people) == (count, {"imm/01", "imm/02"})
    ran = ftgan("frontalize", imm, "-o", tmp_path / "out", "--keypoints", tmp_path / "run" / "model.safetensors")
    assert (ran.status, f"gives {count}" in ran.err) == (2, True)


def test_a_network_learns_the_labels_and_not_the_points_that_place_its_crop(train, config, w300, points, tmp_path):
    (w300 / "mouth.csv").write_text(table(points, 1))
    options = config("steps = 60\nbatch_size = 4\nval_share = 0.0\nvalidation_photos = 2")
    assert train("keypoints", "--preset", "nose", *options, data=w300 / "mouth.csv").status == 0
    network = load_model(KeypointNetwork, tmp_path / "run" / "model.safetensors").network
    picture, own = to_tensor(load_image(DEMO / "a_front.jpg"))[None], torch.tensor(points["a_front"]).float()
    assert (network.points(picture, true_box(own[None]))[0, 0] - own[-1]).norm() < 0.3 * (own[30] - own[-1]).norm()


def test_any_68_point_model_can_replace_the_bundled_one(ftgan, frontalizer, tmp_path):
    shifted = load_model(KeypointNetwork).network
    shifted.head.weight.mul_(0.4)
    save_model(tmp_path / "blunt.safetensors", shifted, [])
    save_model(tmp_path / "raw.safetensors", build_keypoint_network(PRESETS["five-layer"].network), [])
    pictures = []
    for model in (bundled_path(KeypointNetwork), tmp_path / "blunt.safetensors", tmp_path / "raw.safetensors"):
        assert ftgan("frontalize", DEMO / "a_left_quarter.jpg", "-o", tmp_path, "--keypoints", model).status == 0
        pictures.append(load_image(tmp_path / "a_left_quarter.png"))
    (usual,) = frontalizer(DEMO / "a_left_quarter.jpg")
    assert [levels_apart(picture, usual.image) > 1 for picture in pictures] == [False, True, True]


@pytest.mark.usefixtures("fan_file")
def test_fan_can_replace_it_too(monkeypatch, frontalizer):
    """With made-up weights, and then with heatmaps that peak where the bundled network's points are."""
    with_fan, photo = Frontalizer(keypoints="fan", device="cpu"), DEMO / "a_left_quarter.jpg"
    assert with_fan(photo)[0].keypoints.shape == (68, 2)

    def heatmaps(crops):
        box = torch.tensor([[127.5, 127.5 + 0.15 * 256 / 2.35, 256 / 2.35, 0]])
        places = frontalizer.locator.keypoints.points(crops, box)[0, :, None, None]
        cells = torch.stack(torch.meshgrid(*[torch.arange(64) * 4 + 1.5] * 2, indexing="xy"), -1)
        return [(-(cells - places).square().sum(-1) / 128).exp()[None]]

    monkeypatch.setattr(with_fan.locator.keypoints.network, "forward", heatmaps)
    assert np.abs(with_fan(photo)[0].keypoints - frontalizer(photo)[0].keypoints).mean() < 1


def test_the_keypoint_benchmark_ranks_networks_and_counts_a_miss(ftgan, w300, tmp_path):
    Image.new("RGB", (280, 280)).save(w300 / "<b>lank.png")
    shutil.copy(w300 / "a_front.pts", w300 / "<b>lank.pts")
    (w300 / "b_front.jpg").rename(w300 / "<i>.jpg")
    (w300 / "b_front.pts").rename(w300 / "<i>.pts")
    save_model(tmp_path / "=nose.safetensors", build_keypoint_network(PRESETS["nose"].for_labels(68).network), [])
    ran = ftgan("benchmark", "keypoints", w300, "-o", tmp_path / "out", "--model", tmp_path / "=nose.safetensors")
    rows = read_csv(tmp_path / "out" / "results.csv")
    found = {(row["method"], row["yaw"], row["metric"]): float(row["value"]) for row in rows}
    assert ran.status == 0
    assert found["hourglass", "", "error"] < 0.01 < found["'=nose", "", "nose_error"]
    assert (found["hourglass", "", "within_5pct"], found["hourglass", "", "miss_rate"]) == (0.8, 0.2)
    assert ("hourglass", "0", "error") in found
    assert ("'=nose", "", "error") not in found
    page = (tmp_path / "out" / "report.html").read_text()
    assert ("First-layer filters" in page, "&lt;i&gt;" in page, "<i>" in page) == (True, True, False)


def test_people_whom_a_model_trained_on_are_not_measured(ftgan, imm, tmp_path):
    network = build_keypoint_network(PRESETS["tiny"].for_labels(58).network)
    save_model(tmp_path / "m.safetensors", network, ["imm/01"])
    ran = ftgan("benchmark", "keypoints", imm, "-o", tmp_path / "out", "--model", tmp_path / "m.safetensors")
    assert (ran.status, ran.out.startswith("2 photos")) == (0, True)


def test_the_aligner_benchmark_reads_bioid(ftgan, bioid, tmp_path):
    assert ftgan("benchmark", "aligner", bioid, "-o", tmp_path / "out").status == 0
    rows = [row for row in read_csv(tmp_path / "out" / "results.csv") if not row["yaw"]]
    found = {(row["method"], row["condition"], row["metric"]): float(row["value"]) for row in rows}
    assert found["aligner", "clean", "within_10pct"] == found["aligner", "rolled 30", "within_10pct"] == 1
    assert found["detector", "rolled 30", "within_10pct"] == 0
    for condition in ("noise 150", "scarf 40", "random 40"):
        assert found["aligner", condition, "corner_error"] > found["aligner", "clean", "corner_error"]
    assert ("aligner", "clean", "faces_per_second") in found


def test_damage_has_the_stated_size():
    photo = Image.new("RGB", (300, 300), (128, 128, 128))
    pictures = dict(damaged(photo, torch.tensor([50.0, 40, 100, 200]), np.random.default_rng(0)))
    assert np.std(pictures["noise 25"]) == pytest.approx(25, rel=0.02)
    for name in ("scarf 40", "random 40"):
        black = np.array(pictures[name])[..., 0] == 0
        assert black.sum() == black[40:240, 50:150].sum() == pytest.approx(0.4 * 100 * 200, rel=0.03)
    assert not np.array(pictures["scarf 10"])[220:240, 50:150].any()


def test_labels_made_on_larger_photos_are_refused(train, ftgan, w300, points, tmp_path):
    (w300 / "large.csv").write_text(table({name: 3 * own for name, own in points.items()}, 68))
    runs = [ftgan("benchmark", kind, w300 / "large.csv", "-o", tmp_path / kind) for kind in ("aligner", "keypoints")]
    for ran in (*runs, train("keypoints", data=w300 / "large.csv")):
        assert (ran.status, "pixels" in ran.err) == (2, True)
