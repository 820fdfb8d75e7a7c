"""CFP's layout, protocol and splits."""

import shutil
from collections import Counter

import pytest

from ftgan import FtganError
from ftgan.data.folders import read_training_photos
from ftgan.data.pairs.reading import find_pairs, pairs_of_split, read_pairs
from ftgan.data.protocols import plan_trial, probed_people


def facts(pairs):
    return [(p.fold, *(f"{c.person} {c.frames[0].parent.name}" for c in (p.first, p.second)), p.same) for p in pairs]


def pairs_of(data, split="test"):
    return pairs_of_split(read_pairs(find_pairs(data), data, 1), data, None, split)


def trial_of(data, split):
    everyone, chosen = probed_people(data, None, split)
    return plan_trial("unseen", everyone, set(chosen).__contains__)


@pytest.mark.parametrize("inside", ["", "Data", "Data/Images"])
def test_a_split_is_its_own_profiles_against_its_own_first_fronts(cfp, inside):
    trial = trial_of(cfp / inside, "val")
    assert [photo.path.parts[-3:] for photo in trial.gallery] == [(f"00{i}", "frontal", "01.jpg") for i in range(1, 5)]
    assert Counter(photo.path.parts[-3:-1] for photo in trial.probes) == {(f"00{i}", "profile"): 2 for i in range(1, 5)}
    assert list(trial.by_yaw()) == ["profile"]
    assert facts(pairs_of(cfp / inside)) == [
        (3, "005 frontal", "005 profile", True),
        (3, "005 frontal", "006 profile", False),
        (4, "007 frontal", "007 profile", True),
        (4, "007 frontal", "008 profile", False),
    ]


def test_as_published_it_has_no_splits_and_folds_without_photos_are_left_out(cfp):
    (cfp / "people.csv").unlink()
    assert len(trial_of(cfp, "test").gallery) == 8
    for person in ("007", "008"):
        shutil.rmtree(cfp / "Data" / "Images" / person)
    assert {pair.fold for pair in pairs_of(cfp)} == {1, 2, 3}
    shutil.rmtree(cfp / "Data" / "Images" / "006")
    with pytest.raises(FtganError, match="does not exist, and fold 03 needs it"):
        pairs_of(cfp)


def test_front_to_front_folds_take_both_numbers_from_the_fronts(cfp):
    folds = (cfp / "Protocol" / "Split" / "FP").rename(cfp / "Protocol" / "Split" / "FF")
    assert facts(read_pairs(folds, cfp, 1))[1] == (1, "001 frontal", "002 frontal", False)


def test_lists_read_the_same_as_windows_saves_them(cfp):
    clean = pairs_of(cfp)
    for file in (cfp / "Protocol").rglob("*.txt"):
        text = file.read_text().replace("/", "\\").replace(",", ";").replace(" ", "\t").replace("\n", "\r\n\r\n")
        file.write_bytes(text.encode("utf-8-sig"))
    assert pairs_of(cfp) == clean


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("Split/FP/01/same.txt", "1,99", "line 1: Pair_list_P.txt has no photo number 99"),
        ("Split/FP/01/same.txt", "1,3", "show 001 and 002"),
        ("Split/FP/01/diff.txt", "1", "expected two photos' numbers"),
        ("Split/FP/01/diff.txt", "", "lists no pairs"),
        ("Pair_list_F.txt", "1 a.jpg", "not named as CFP's photos are"),
    ],
)
def test_a_bad_list_is_explained(cfp, name, text, cause):
    (cfp / "Protocol" / name).write_text(text)
    with pytest.raises(FtganError, match=cause):
        pairs_of(cfp)


def test_training_refuses_it_even_through_a_list(train, cfp, dataset, tmp_path):
    (tmp_path / "list.csv").write_text("image,person,yaw\ncfp/Data/Images/001/frontal/01.jpg,Ann,0\n")
    for ran in (train("frontalizer", cfp, data=dataset), train("deepface", data=tmp_path / "list.csv")):
        assert (ran.status, "for measuring only" in ran.err) == (2, True)
    assert not (tmp_path / "run").exists()


def test_a_users_own_numbered_folders_are_not_taken_for_it(folder):
    root = folder({f"data/images/00{i}/frontal/01.jpg": "a_front" for i in (1, 2)})
    assert [photo.person for photo in read_training_photos([root / "data" / "images"])] == ["list/001", "list/002"]


def test_the_real_protocol_is_read_whole(data):
    trial, pairs = trial_of(data.parent / "cfp", "val"), pairs_of(data.parent / "cfp", "val")
    assert (len(trial.gallery), len(trial.probes)) == (150, 600)
    assert Counter((p.fold, p.same) for p in pairs) == {(fold, same): 350 for fold in (1, 2, 3) for same in (0, 1)}
