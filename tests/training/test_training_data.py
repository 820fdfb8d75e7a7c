"""From a user's folders to a model."""

import json
import shutil

import pytest

from ftgan import Frontalizer
from ftgan.models.generators.generator import Generator
from ftgan.models.storage.weights import load_model
from ftgan.training.faces.selection import HeldOut, select_photos

SIDES = ("left_profile", "right_quarter")


def people_of(run):
    return load_model(Generator, run / "model.safetensors").people


def domains(posed, frontal):
    files = {f"{posed}/{name}{i}.jpg": f"{name}_{view}" for name in "ab" for i, view in enumerate(SIDES)}
    return files | {f"{frontal}/{name}.jpg": f"{name}_front" for name in "bc"}


def test_a_folder_for_each_person_gives_a_model_that_loads(train, folder, config, tmp_path):
    names = {"a": "Zoë", "b": "Li Wei", "c": "007"}
    photos = folder({f"{names[n]}/{i}.jpg": f"{n}_{view}" for n in names for i, view in enumerate((*SIDES, "front"))})
    (photos / "notes.txt").write_text("not a photo")
    ran = train("frontalizer", *config("val_share = 0.3"), data=photos)
    assert "Training on 6 photos of 2 people; 3 val photos" in ran.err
    assert "validation error" in ran.err
    assert len(people_of(tmp_path / "run") & {f"list/{name}" for name in names.values()}) == 2
    (face,) = Frontalizer(model=tmp_path / "run" / "model.safetensors")(photos / "007" / "0.jpg")
    assert face.synthesized


def test_the_tiny_preset_needs_no_val_people(train, folder, tmp_path):
    ran = train("frontalizer", data=folder({"ann/1.jpg": "a_front", "ann/2.jpg": "a_left_quarter"}))
    assert (ran.status, people_of(tmp_path / "run")) == (0, {"list/ann"})
    assert list((tmp_path / "run" / "samples").iterdir())


@pytest.mark.parametrize("names", [("posed", "frontal"), ("trainB", "trainA")])
def test_unpaired_folders_turn_the_paired_losses_off(train, folder, tmp_path, names):
    ran = train("frontalizer", data=folder(domains(*names)))
    assert f"with the fronts of {names[1]}" in ran.err
    settings = json.loads((tmp_path / "run" / "settings.json").read_text())
    assert {name for name, weight in settings["losses"].items() if weight} == {"adversarial", "cycle", "keypoint"}
    assert (ran.status, settings["warm_share"]) == (0, 0)


def test_two_folders_of_any_name_and_order_are_unpaired(train, folder):
    photos = folder(domains("wild", "passports") | {"passports/turned.jpg": "a_left_quarter"})
    ran = train("frontalizer", photos / "wild", data=photos / "passports")
    assert ran.status == 0
    assert "with the fronts of passports. Left out: 1 photo" in ran.err


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"1.jpg": "a_front", "ann/2.jpg": "a_left_quarter"}, "1.jpg is in no person's folder"),
        ({"ann/1.jpg": "a_front", "bob/1.jpg": "b_left_quarter"}, "both a frontal photo and a side view"),
        ({"posed/1.jpg": "a_left_quarter", "frontal/1.jpg": "b_left_profile"}, "one folder of fronts"),
        ({"train/ann/1.jpg": "a_front", "test/bob/1.jpg": "b_front"}, "(test, train) don't look like people"),
        ({"Front/1.jpg": "a_front", "sides/1.jpg": "b_left_quarter"}, "don't look like people"),
        ({"unzipped/ann/1.jpg": "a_front", "unzipped/bob/1.jpg": "b_left_quarter"}, "don't look like people"),
    ],
)
def test_data_that_cannot_train_is_explained(train, folder, files, says):
    ran = train("frontalizer", data=folder(files))
    assert (ran.status, says in ran.err) == (2, True)


def test_ftgans_own_pictures_and_a_stray_public_name_change_nothing(ftgan, train, folder, tmp_path):
    photos = folder({"val/1.jpg": "a_front", "val/2.jpg": "a_left_quarter", "val/person01146+0+0.jpg": "a_front"})
    for _ in range(2):
        ran = train("frontalizer", data=photos, run="photos/run")
        assert (ran.status, "Training on 3 photos of 1 person" in ran.err) == (0, True), ran.err
        ftgan("frontalize", photos / "val", "-o", photos / "fronts")


def test_one_name_in_two_folders_is_refused(train, folder):
    first, second = (folder({"001/1.jpg": "a_front", "002/1.jpg": "b_front"}, name) for name in ("first", "second"))
    assert "the same person" in train("frontalizer", second, data=first).err


def test_people_that_the_starting_model_knows_are_not_held_out(folder):
    photos = folder({f"{name}/1.jpg": "a_front" for name in "abcdefghij"})
    known = frozenset(f"list/{name}" for name in "ABCDEFGHI")
    assert [photo.name for photo in select_photos([photos], None, None, HeldOut(0.3, known=known)).val] == ["j"]


def test_labels_that_are_no_face_are_named(train, dataset, tmp_path):
    labels = shutil.copytree(dataset, tmp_path / "data") / "landmarks68.csv"
    others = [line for line in labels.read_text().splitlines() if "001_03" not in line]
    labels.write_text("\n".join([*others, "neutral_front/001_03.jpg" + ",0" * 136]))
    assert "001_03.jpg: its points" in train("aligner", data=tmp_path / "data").err


def test_a_bad_photo_is_named_before_the_first_step(train, dataset, tmp_path):
    shutil.copytree(dataset, tmp_path / "data")
    (tmp_path / "data" / "neutral_left_profile" / "001_01.jpg").write_bytes(b"")
    ran = train("frontalizer", data=tmp_path / "data")
    assert ran.status == 0
    assert ran.err.index("001_01.jpg: the file is empty") < ran.err.index("Training on 2 photos")


def test_photos_are_labelled_once(train, monkeypatch):
    train("frontalizer")
    monkeypatch.setattr("ftgan.files.images.load_photo", lambda path: pytest.fail(f"{path} was read again"))
    assert train("frontalizer").status == 0


def test_the_papers_protocol_trains_on_series_one_of_everyone(train, folder, tmp_path):
    views = {"46+0+0": "front", "49+0+45": "left_quarter", "62+15+45": "left_quarter"}
    files = {
        f"Person0{i}/person0{i}{series}{code}.jpg": f"{name}_{view}"
        for i, name in enumerate("ab", 1)
        for series in (1, 2)
        for code, view in views.items()
    }
    photos = folder(files)
    (photos / "people.csv").write_text("person,split\n01,train\n02,test\n")
    assert "Training on 4 photos of 2 people" in train("frontalizer", "--protocol", "paper-hpid", data=photos).err
    assert people_of(tmp_path / "run") == {"hpid/01", "hpid/02"}
