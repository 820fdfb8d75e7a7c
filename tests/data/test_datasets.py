import pytest

from ftgan import FtganError
from ftgan.data import folders, layouts
from ftgan.data.layouts import Photo, read_photos
from ftgan.data.splits import read_splits

CLEAN = "image,person,yaw\nx/a.jpg,Zoë,0\nb.jpg,007,-22.5\n"


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def facts(data):
    return [(photo.person, photo.yaw, photo.tilt) for photo in read_photos(data)]


def test_hpid_under_either_spelling_and_without_its_repeats(tmp_path):
    touch(tmp_path, "Person01/person01114-30-90.jpg", "Person01/person01114-30-90.txt")
    touch(tmp_path, "Personne02/personne02246+0+15.jpg", "Front/personne01146+0+0.jpg")
    assert facts(tmp_path) == [("hpid/01", -90, -30), ("hpid/02", 15, 0)]


def test_london(tmp_path):
    touch(
        tmp_path, "neutral_left_profile/001_01.jpg", "smiling_right_3quarter/172_09.jpg", "neutral_front/._001_03.jpg"
    )
    assert facts(tmp_path) == [("london/001", 90, 0), ("london/172", -45, 0)]


@pytest.mark.parametrize("tree", ["", "session01/multiview/001/01/camera/"])
def test_multipie_without_its_overhead_cameras(tmp_path, tree):
    touch(tmp_path, *(f"{tree}001_01_01_{camera}_07.png" for camera in ("010", "051", "081", "110", "191")))
    assert [yaw for _, yaw, _ in facts(tmp_path)] == [75, 0, -90]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("ë", "e\u0308\xa0"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Image;Person;YAW\nx\\a.jpg;Zoë;0\n;;\nb.jpg;007;-22,5\n",
        'My photos\n\nyaw\tnote\tperson\timage\n0°\t\t Zoë \t"x/a.jpg"\n\n-22.5\thello\t007\tb.jpg',
    ],
)
def test_a_list_as_people_save_it(tmp_path, text):
    touch(tmp_path, "x/a.jpg", "b.jpg")
    (tmp_path / "list.csv").write_bytes(text.encode())
    assert facts(tmp_path / "list.csv") == [("list/Zoë", 0, 0), ("list/007", -22.5, 0)]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (b"file,who\n", "image, person, yaw"),
        (b"image,person,yaw\nb.jpg,A,left\n", "line 2: 'yaw' must be a number"),
        (b"image,person,yaw\nb.jpg,A,22,5\n", "line 2: more cells"),
        (b"image,person,yaw\nb.jpg,,0\n", "line 2: 'person' is empty"),
        (b"image,person,yaw\nc.jpg,A,0\n", "c.jpg does not exist"),
        (b"image,person,yaw\nb.jpg,A,0\nb.jpg,B,0\n", "line 3: b.jpg is listed earlier"),
        (b"image,person,yaw\nb.jpg,Ann,0\nx/a.jpg,ann,0\n", "one person"),
    ],
)
def test_an_unclear_list_is_explained(tmp_path, content, says):
    touch(tmp_path, "x/a.jpg", "b.jpg")
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(FtganError, match=says):
        read_photos(tmp_path / "list.csv")


def test_splits_survive_a_spreadsheet_and_leave_out_the_unlisted(tmp_path):
    touch(tmp_path, *(f"london/neutral_front/00{i}_03.jpg" for i in (1, 2, 3)))
    (tmp_path / "people.csv").write_text("\ufeffDataset;Person;Split\r\nLondon;1;Train\r\nlondon;2;TEST\r\n")
    splits = read_splits([tmp_path / "london"], None)
    assert {split: [p.name for p in photos] for split, photos in splits.items()} == {
        "train": ["001"],
        "val": [],
        "test": ["002"],
    }


def test_a_person_in_two_splits_is_refused(tmp_path):
    touch(tmp_path, "neutral_front/001_03.jpg")
    (tmp_path / "people.csv").write_text("dataset,person,split\nlondon,001,train\nlondon,1,test\n")
    with pytest.raises(FtganError, match="two splits"):
        read_splits([tmp_path], None)


def test_a_list_cannot_hide_who_a_public_photo_shows(tmp_path):
    touch(tmp_path, "neutral_front/003_03.jpg")
    (tmp_path / "list.csv").write_text("image,person,yaw\nneutral_front/003_03.jpg,someone,0\n")
    assert read_photos(tmp_path / "list.csv")[0].is_among(frozenset({"london/003"}))


def test_a_name_in_another_case_is_the_same_person(tmp_path):
    assert Photo(tmp_path, "list", "Ann", 0).is_among(frozenset({"list/ann"}))
    assert not Photo(tmp_path, "list", "Anna", 0).is_among(frozenset({"list/ann"}))


def test_a_split_file_that_lists_nobody_is_refused(tmp_path):
    touch(tmp_path, "neutral_front/001_03.jpg")
    (tmp_path / "people.csv").write_text("dataset,person,split\nmine,001,test\n")
    with pytest.raises(FtganError, match="lists nobody"):
        read_splits([tmp_path], None)


def test_the_real_sets_are_read_whole(data):
    assert (len(read_photos(data / "hpid")), len(read_photos(data / "london"))) == (2790, 820)


def test_each_folder_is_walked_once(tmp_path, monkeypatch):
    touch(tmp_path, "london/neutral_front/001_03.jpg", "people/ann/1.jpg", "people/bob/1.jpg")
    walked, walk = [], folders.walk
    for module in (folders, layouts):
        monkeypatch.setattr(module, "walk", lambda sources: walked.extend(sources) or walk(sources))
    data = [tmp_path / "people", tmp_path / "london"]
    assert [photo.person for photo in folders.read_training_photos(data)] == ["list/ann", "list/bob", "london/001"]
    assert walked == data
