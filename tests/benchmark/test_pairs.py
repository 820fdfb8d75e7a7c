"""LFW's and YouTube Faces' protocol, on faces laid out as they lay theirs out."""

import shutil

import numpy as np
import pytest
from conftest import DEMO, read_csv
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import roc_auc_score, roc_curve

from ftgan import FtganError
from ftgan.data.pairs.reading import find_pairs, read_pairs
from ftgan.files.images import load_image
from recognition.metrics import PairDistances, judged_rightly

LFW = "2\t1\nAl_A\t1\t2\nAl_A\t1\tBo_B\t1\nBo_B\t1\t2\nAl_A\t2\tBo_B\t2\n"
YTF = (
    "split number, pair number, first name, second name, is same\n"
    "1, 1, Al_A/0, Al_A/1, 1\n1, 2, Al_A/0, Bo_B/0, 0\n2, 1, Bo_B/0, Bo_B/1, 1\n2, 2, Al_A/1, Bo_B/1, 0\n"
)
PEOPLE = {"Al_A": "c", "Bo_B": "b"}


@pytest.fixture
def lfw(folder):
    views = {1: "front", 2: "left_quarter"}
    root = folder({f"{who}/{who}_{i:04}.jpg": f"{c}_{view}" for who, c in PEOPLE.items() for i, view in views.items()})
    (root / "pairs.txt").write_text(LFW)
    return root


@pytest.fixture
def ytf(folder):
    frames = {"0/0.9": "front", "0/0.10": "left_quarter", "1/1.0": "right_quarter", "1/1.1": "front"}
    root = folder({f"{who}/{name}.jpg": f"{c}_{view}" for who, c in PEOPLE.items() for name, view in frames.items()})
    (root / "splits.txt").write_text(YTF)
    return root


def accuracies(ftgan, data, out, *options):
    assert ftgan("benchmark", "pairs", data, "-o", out, *options).status == 0
    rows = read_csv(out / "results.csv")
    return {(row["recognizer"], row["method"]): float(row["value"]) for row in rows if row["metric"] == "accuracy"}


def with_a_larger_bystander(path):
    """The photo's own face stays in the middle, at (500, 225)."""
    photo = Image.new("RGB", (1000, 450), "white")
    photo.paste(load_image(DEMO / "a_front.jpg").resize((380, 380)), (0, 30))
    photo.paste(load_image(path), (360, 85))
    return photo


def test_the_list_in_data_comes_before_one_above_it(ytf):
    (ytf.parent / "pairs.txt").write_text(LFW)
    assert find_pairs(ytf) == ytf / "splits.txt"


def fold_accuracies(distances, same, folds):
    return np.bincount(folds, judged_rightly(distances, same, folds)) / np.bincount(folds)


def test_a_folds_threshold_comes_from_the_other_folds():
    same, folds = np.array([True, False] * 2), np.array([0, 0, 1, 1])
    assert fold_accuracies(np.array([1.0, 2, 11, 12]), same, folds).tolist() == [0.5, 0.5]
    assert fold_accuracies(np.array([1.0, 3, 1.5, 4]), same, folds).tolist() == [1, 1]


@given(st.integers(0, 1000), st.integers(2, 5))
def test_fold_accuracies_equal_a_search_of_every_threshold(seed, count):
    random = np.random.default_rng(seed)
    same, folds = random.random(40) < 0.5, np.arange(40) % count
    distances = np.where(random.random(40) < 0.1, np.inf, random.normal(1.0 - same))
    for fold, accuracy in enumerate(fold_accuracies(distances, same, folds)):
        steps = np.sort(distances[(folds != fold) & (distances < np.inf)])
        right = [((distances < t) == same) & (distances < np.inf) for t in (-9, *(steps[1:] + steps[:-1]) / 2, 9)]
        assert accuracy == max(right, key=lambda hits: hits[folds != fold].sum())[folds == fold].mean()


def test_lfws_own_list_is_read(data, tmp_path):
    lines = [line.split() for line in (data / "lfw_pairs.txt").read_text().splitlines()[1:]]
    for cells in lines:
        for name, number in (cells[:2], (cells[-2] if len(cells) == 4 else cells[0], cells[-1])):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / f"{name}_{int(number):04}.jpg").touch()
    pairs = read_pairs(data / "lfw_pairs.txt", tmp_path, 1)
    assert [(pair.fold, pair.same) for pair in pairs] == [(i // 600, i % 600 < 300) for i in range(6000)]


def test_lists_read_the_same_as_spreadsheets_save_them(lfw, ytf):
    excel = "2;1;;\nal_a;1;2;\nAl_A;1;Bo_B;1\n;;;\nBo_B;0001;2;\nAl_A;2;Bo_B;2\n"
    for name, texts in (("pairs.txt", [excel, LFW.replace("\t", " ")]), ("splits.txt", [YTF.replace(", ", ";")])):
        clean = [(p.fold, p.first.frames, p.second.frames, p.same) for p in read_pairs(lfw / name, ytf, 9)]
        for text in texts:
            (lfw / name).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
            assert [(p.fold, p.first.frames, p.second.frames, p.same) for p in read_pairs(lfw / name, ytf, 9)] == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LFW.replace("2\t1\n", "3\t1\n"), "lists 4 pairs"),
        (LFW.replace("2\t1\n", "2\n"), "at least two folds"),
        (LFW.replace("Bo_B\t2", "Bo_B\t7"), "line 5: .*Bo_B_0007.jpg does not exist"),
        ("name,imagenum1,imagenum2\nAl_A,1,2", "must start as"),
        (YTF.replace("Bo_B/1, 0", "Bo_B/5, 0"), "line 5: there are no frames"),
        (YTF.replace("Bo_B/1, 0", "Bo_B/1, maybe"), "must be 1 or 0"),
    ],
)
def test_a_bad_list_is_explained(lfw, ytf, text, cause):
    (lfw / "pairs.txt").write_text(text)
    with pytest.raises(FtganError, match=cause):
        read_pairs(lfw / "pairs.txt", ytf, 9)


def test_the_face_in_the_middle_counts_and_a_missed_one_is_wrong(ftgan, facenet, lfw, tmp_path):
    for path in lfw.glob("*/*_0002.jpg"):
        with_a_larger_bystander(path).save(path)
    methods = "original", "align", "gan", "matcher"
    found = accuracies(ftgan, lfw, tmp_path / "out", "--recognizer", "facenet", *(f"--method={one}" for one in methods))
    assert found == {("facenet", method): 1 for method in methods}
    (lfw / "Cy").mkdir()
    Image.new("RGB", (250, 250)).save(lfw / "Cy" / "Cy_0001.png")
    (lfw / "pairs.txt").write_text(LFW.replace("2\t1\n", "3\t1\n") + "Al_A\t1\t2\nAl_A\t1\tCy\t1\n")
    found = accuracies(ftgan, lfw, tmp_path / "out", "--recognizer", "facenet", "--method", "original")
    assert found == {("facenet", "original"): pytest.approx(5 / 6, abs=1e-5)}
    rows = read_csv(tmp_path / "out" / "scores.csv")
    assert [(row["distance"] == "", row["right"]) for row in rows] == [(False, "true")] * 5 + [(True, "false")]


def test_frames_are_pooled_from_the_labelled_face_and_a_faceless_one_is_skipped(ftgan, facenet, ytf, tmp_path):
    assert [path.stem for path in read_pairs(ytf / "splits.txt", ytf, 9)[0].first.frames] == ["0.9", "0.10"]
    Image.new("RGB", (250, 250)).save(ytf / "Al_A" / "0" / "0.1.jpg")
    for who in PEOPLE:
        for path in (ytf / who / "1").iterdir():
            with_a_larger_bystander(path).crop((0, 0, 640, 450)).save(path)
        lines = (f"{who}\\1\\1.{i}.jpg,0,500,225,130,130,0.0,1\r\n" for i in range(2))
        (ytf / f"{who}.labeled_faces.txt").write_text("".join(lines))
    options = "--recognizer", "facenet", "--method", "original"
    assert accuracies(ftgan, ytf, tmp_path / "out", *options) == {("facenet", "original"): 1}
    assert accuracies(ftgan, ytf, tmp_path / "out", *options, "--frames", 1)["facenet", "original"] < 1


def test_real_faces_in_lfws_layout(ftgan, data, recognizer, tmp_path):
    names = [
        row["person"] for row in read_csv(data / "people.csv") if (row["dataset"], row["split"]) == ("london", "test")
    ]
    lines = ["4\t3"]
    for index, name in enumerate(names[:13]):
        (tmp_path / name).mkdir()
        for number, photo in enumerate((f"neutral_front/{name}_03.jpg", f"smiling_left_3quarter/{name}_07.jpg"), 1):
            shutil.copy(data / "london" / photo, tmp_path / name / f"{name}_{number:04}.jpg")
        lines += [f"{name}\t1\t2", f"{name}\t1\t{names[index - 1]}\t2"] * bool(index)
    (tmp_path / "list.txt").write_text("\n".join(lines))
    options = "--pairs", tmp_path / "list.txt", "--recognizer", recognizer.name, "--method", "original"
    assert accuracies(ftgan, tmp_path, tmp_path / "out", *options)[recognizer.name, "original"] >= 0.9


def test_youtube_faces_list_needs_no_header_and_only_corrected_answers_are_announced(ytf, monkeypatch):
    def read(text):
        (ytf / "splits.txt").write_text(text)
        return read_pairs(ytf / "splits.txt", ytf, 9)

    notices = []
    monkeypatch.setattr("ftgan.data.pairs.ytf.log.info", notices.append)
    header, _, rows = YTF.partition("\n")
    assert read(YTF) == read(rows) == read(f"{header}:\n{rows}")
    assert ([pair.same for pair in read(rows)], notices) == ([True, False, True, False], [])
    corrected = read(f"{header}, corrected is same:\n" + rows.replace("\n", ", 0\n"))
    assert (any(pair.same for pair in corrected), len(notices)) == (False, 1)


@given(st.integers(0, 1000))
def test_auc_eer_and_true_accepts_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    same = np.arange(400) % 2 == 0
    distances, weights = random.normal(1.5 - 1.5 * same).round(2), random.integers(0, 3, 400)
    curve = PairDistances(distances, same)
    false, true, _ = roc_curve(same, -distances, sample_weight=weights, drop_intermediate=False)
    assert curve.area(weights) == pytest.approx(roc_auc_score(same, -distances, sample_weight=weights))
    assert curve.equal_error_rate(weights) == pytest.approx(false[np.abs(false + true - 1).argmin()], abs=0.015)
    assert curve.true_accepts_at(weights, 0.1) == pytest.approx(true[false <= 0.1 + 1e-9].max())


def test_a_missed_face_fails_a_true_pair_and_earns_nothing_among_strangers():
    same, weights = np.array([True, True, False, False]), np.ones(4)
    areas = [
        PairDistances(np.array(row), same).area(weights) for row in ([1, 1, 2, 2], [1, np.inf, 2, 2], [1, 3, 2, np.inf])
    ]
    assert areas == [1, 0.5, 0.5]
