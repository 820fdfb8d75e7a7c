import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import DEMO, levels_apart, read_csv
from PIL import Image, ImageDraw

from alignment.geometry.frames import PORTRAIT
from alignment.geometry.maps import pixel_grid
from ftgan import Frontalizer, NoFaceError
from ftgan.files.images import load_image
from ftgan.pipeline.stages.refine.fields import Adjustment, Fields
from recognition.interface import stock_embedding
from scripts.measure.spoilers import SPOILERS

PROFILE = DEMO / "b_left_profile.jpg"

pytestmark = pytest.mark.usefixtures("mobilefacenet")


@pytest.fixture(scope="module")
def refining(mobilefacenet):
    return Frontalizer(refine=True, device="cpu")


def test_refining_moves_a_picture_towards_the_photo_and_keeps_its_tone(frontalizer, refining, facenet):
    plain, refined, again = (one(PROFILE)[0].image for one in (frontalizer, refining, refining))
    photo = stock_embedding(facenet, load_image(PROFILE))
    assert stock_embedding(facenet, refined) @ photo > stock_embedding(facenet, plain) @ photo + 0.1
    assert refined.tobytes() == again.tobytes()
    tones = [np.array(picture.crop((45, 45, 115, 130)), float).mean((0, 1)) for picture in (plain, refined)]
    assert np.abs(tones[0] - tones[1]).max() < 4
    assert levels_apart(*(picture.crop((0, 0, 12, 160)) for picture in (plain, refined))) <= 1


def test_refining_does_less_nearer_the_front_and_nothing_there(frontalizer, refining):
    def change(view):
        plain, refined = (np.array(one(DEMO / f"b_{view}.jpg")[0].image, float) for one in (frontalizer, refining))
        return np.abs(plain - refined).mean()

    assert 0 == change("front") < change("left_quarter") < change("left_profile")


def test_refining_does_the_same_at_any_size(frontalizer, refining):
    large = Frontalizer(refine=True, size=400, device="cpu")(PROFILE)[0].image.resize((160, 160))
    to_refined, to_plain = (
        np.abs(np.array(one(PROFILE)[0].image, float) - np.array(large))[40:135, 40:120].mean()
        for one in (refining, frontalizer)
    )
    assert to_refined < 0.7 * to_plain


def test_a_good_front_wins_and_a_poor_one_does_not(frontalizer):
    front = DEMO / "b_front.jpg"
    face = frontalizer.combine([PROFILE, Image.new("RGB", (50, 50)), front])
    assert (face.synthesized, face.source, face.left_out) == (False, 2, {1: "no face was found"})
    assert levels_apart(face.image, frontalizer(front)[0].image) <= 1
    blurred = SPOILERS["blur 3.0%"](frontalizer.locator(front)[0])
    assert frontalizer.combine([blurred, DEMO / "b_left_quarter.jpg"]).source == 1
    with pytest.raises(NoFaceError):
        frontalizer.combine([])


def test_each_side_comes_from_the_photo_that_shows_it():
    frontalizer, photos = Frontalizer("warp"), []
    for view, corners, colour in (("left_quarter", (14, 35), "blue"), ("right_quarter", (2, 31), "lime")):
        (face,) = frontalizer.locator(DEMO / f"b_{view}.jpg")
        x, y = face.keypoints[list(corners)].mean(0).tolist()
        ImageDraw.Draw(face.photo).ellipse((x - 4, y - 4, x + 4, y + 4), colour)
        photos.append(face.photo)
    red, green, blue = np.array(frontalizer.combine(photos).image, int).transpose(2, 0, 1)
    sides = [sorted({*(np.nonzero(colour - red > 60)[1] >= 80).tolist()}) for colour in (blue, green)]
    assert sides == [[True], [False]]


def test_the_command_combines_each_folder_and_names_what_it_leaves_out(ftgan, folder, tmp_path):
    people = folder({"J. Doe/1.jpg": "a_left_profile", "J. Doe/x/2.jpg": "a_right_quarter", "bo/1.jpg": "b_front"})
    (people / "bo" / "bad.jpg").touch()
    out = tmp_path / "out"
    ran = ftgan("frontalize", people, "-o", out, "--combine", "--sheet")
    rows = [(row["source"], row["status"], row["output"]) for row in read_csv(out / "results.csv")]
    assert (ran.status, "bad.jpg" in ran.err) == (1, True)
    assert rows == [
        (f"{people}/J. Doe", "frontalized", "J. Doe.png"),
        (f"{people}/bo", "aligned", "bo.png"),
        (f"{people}/bo/bad.jpg", "unreadable", ""),
    ]
    assert "Kept from an earlier run: 1 folder" in ftgan("frontalize", people, "-o", out, "--combine", "--sheet").out

    folder({"J. Doe/3.jpg": "a_front"})
    assert "Replaced: 1 picture" in ftgan("frontalize", people, "-o", out, "--combine").out
    (people / "J. Doe" / "3.jpg").unlink()
    ftgan("frontalize", people, "-o", out, "--combine")
    assert sorted(path.name for path in out.glob("J*")) == ["J. Doe-earlier.png", "J. Doe.png"]


def test_a_grey_photo_gives_a_grey_picture(frontalizer, refining):
    for one in (frontalizer, refining):
        grey, coloured = (np.array(one(load_image(PROFILE).convert(mode))[0].image) for mode in ("L", "RGB"))
        assert np.ptp(grey, axis=2).max() == 0 < np.ptp(coloured, axis=2).max()


@pytest.mark.parametrize("guide", ["sface", "facenet"])
def test_another_guide_brings_the_picture_towards_the_photo_too(request, frontalizer, mobilefacenet, guide):
    request.getfixturevalue(guide)
    pictures = [one(PROFILE)[0].image for one in (frontalizer, Frontalizer(refine=True, guide=guide, device="cpu"))]
    for recognizer, least_gain in ((request.getfixturevalue(guide), 0.15), (mobilefacenet, 0)):
        plain, refined, photo = (stock_embedding(recognizer, one) for one in (*pictures, load_image(PROFILE)))
        assert refined @ photo > plain @ photo + least_gain


def test_the_summary_says_what_refining_would_add_only_where_it_would(ftgan, tmp_path):
    def hinted(photo, *options):
        return "With --refine" in ftgan("frontalize", photo, "-o", tmp_path, *options).out

    assert [hinted(PROFILE), hinted(PROFILE, "--refine"), hinted(DEMO / "b_front.jpg")] == [True, False, False]


def test_refinings_backward_pass_is_autograds():
    torch.manual_seed(0)
    fields, pictures = Fields(torch.device("cpu")), F.interpolate(torch.rand(2, 3, 40, 40), 160, mode="bilinear")
    unknowns = [torch.randn_like(values).requires_grad_() for values in fields.no_change(pictures)]
    places, weights = 20 + 1.07 * pixel_grid(112, 112).expand(2, -1, -1, -1), torch.randn(2, 3, 112, 112)
    crops = Adjustment(pictures, PORTRAIT, fields.forward(unknowns), places)
    wanted = torch.autograd.grad((crops.result * weights).sum(), unknowns)
    for own, true in zip(fields.backward(crops.backward(weights)), wanted, strict=True):
        assert (own - true).norm() < 0.02 * true.norm()
