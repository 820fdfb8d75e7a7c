"""Both benchmarks on composites laid out as CFP."""

import shutil

from conftest import DEMO, read_csv

from ftgan.benchmark.recognition import evaluators
from ftgan.files.images import load_image


def test_profiles_are_one_group_and_only_cfps_own_photos_get_a_border(ftgan, facenet, cfp, tmp_path, monkeypatch):
    for person in ("003", "004"):
        shutil.rmtree(cfp / "Data" / "Images" / person)
    pictures, embed = [], evaluators.stock_embedding
    monkeypatch.setattr(evaluators, "stock_embedding", lambda r, image, _: pictures.append(image) or embed(r, image))
    options = "--split", "val", "--recognizer", "facenet", "--method", "original", "--method", "align"
    ran = ftgan("benchmark", "recognition", cfp, "-o", tmp_path / "out", *options)
    rank1 = read_csv(tmp_path / "out" / "results.csv")[0]
    assert [rank1[column] for column in ("yaw", "metric", "value", "n")] == ["profile", "rank1", "1", "4"]
    assert "estimated under 55" in {row["yaw"] for row in read_csv(tmp_path / "out" / "results.csv")}
    side = load_image(DEMO / "b_front.jpg").width
    assert sorted(picture.width for picture in pictures) == [160] * 4 + [1.5 * side] * 6
    assert pictures[0].getpixel((0, 0)) == (128, 128, 128)
    page = (tmp_path / "out" / "report.html").read_text()
    assert ("Sengupta" in page, "°" in page + ran.out) == (True, False)


def test_pairs_come_from_the_splits_folds(ftgan, facenet, cfp, tmp_path):
    # One val pair of the same person gets a stranger's face.
    shutil.copy(DEMO / "b_left_quarter.jpg", cfp / "Data" / "Images" / "001" / "profile" / "02.jpg")
    accuracies = {}
    for split, folds in (("val", "1, 2"), ("test", "3, 4")):
        options = "--split", split, "--recognizer", "facenet", "--method", "original"
        assert f"CFP's FP folds {folds}." in ftgan("benchmark", "pairs", cfp, "-o", tmp_path / "out", *options).out
        accuracies[split] = float(read_csv(tmp_path / "out" / "results.csv")[0]["value"])
    assert accuracies["val"] < accuracies["test"] == 1
    assert "Sengupta" in (tmp_path / "out" / "report.html").read_text()


def test_a_rivals_profiles_are_paired_with_the_real_fronts(ftgan, facenet, cfp, folder, tmp_path):
    """It frontalized the profiles perfectly, but for one that it lacks."""
    files = {f"{one:03}/profile/{n:02}_fake_B.png": f"{'bc'[one % 2]}_front" for one in range(1, 9) for n in (1, 2)}
    del files["005/profile/02_fake_B.png"]
    options = "--recognizer", "facenet", "--method", "original", "--outputs", folder(files, "rival")
    for kind in ("recognition", "pairs"):
        ran = ftgan("benchmark", kind, cfp, "-o", tmp_path / "out", *options)
        assert (ran.status, "no picture for 1 of" in ran.err) == (0, True)
    rows = [row for row in read_csv(tmp_path / "out" / "scores.csv") if row["method"] == "rival"]
    assert [row["distance"] == "" for row in rows] == [True, False, False, False]
    assert float(rows[2]["distance"]) < 0.4 < float(rows[3]["distance"])
