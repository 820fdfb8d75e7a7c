"""FT-GAN's losses, and the samples that they are given."""

from dataclasses import replace

import pytest
import torch
from accelerate.utils import send_to_device
from safetensors.torch import save_file
from torch.utils._pytree import tree_leaves

from alignment.geometry.boxes import true_box
from alignment.geometry.frames import PORTRAIT
from ftgan import ModelFileError
from ftgan.data.landmarks import read_labelled
from ftgan.data.layouts import read_photos
from ftgan.models.generators.cyclegan import PatchDiscriminator
from ftgan.models.generators.generator import Generator, GeneratorArchitecture
from ftgan.models.storage.downloads import VGG16
from ftgan.models.storage.imagenet import VggTrunk, load_imagenet
from ftgan.models.storage.weights import load_model
from ftgan.training.aligner import PRESETS as ALIGNERS
from ftgan.training.aligner import AlignerTask
from ftgan.training.engine.task import Data
from ftgan.training.faces.crops import CropStore
from ftgan.training.faces.labellers import FileLabels
from ftgan.training.faces.morph import morph
from ftgan.training.frontalizer.discriminators import ImagePool
from ftgan.training.frontalizer.identity import identity_loss
from ftgan.training.frontalizer.keypoint_sources import load_keypoint_source
from ftgan.training.frontalizer.losses import LossWeights, inner_face_loss, keypoint_loss, norm_inputs, spike_loss
from ftgan.training.frontalizer.settings import PRESETS
from ftgan.training.frontalizer.task import FrontalizerTask
from ftgan.training.keypoints import PRESETS as HOURGLASSES
from ftgan.training.keypoints import KeypointTask

TINY = PRESETS["tiny"]


@pytest.fixture(scope="module")
def faces(dataset, tmp_path_factory):
    store, photos = CropStore(tmp_path_factory.mktemp("crops") / "crops.sqlite"), read_photos(dataset)
    store.prepare(photos, FileLabels(read_labelled([dataset])[1], torch.device("cpu")))
    yield Data(store, photos)
    store.close()


@pytest.fixture
def task(faces):
    torch.manual_seed(0)
    return lambda settings=TINY, **changes: FrontalizerTask(replace(settings, **changes), faces, None)


def batch(task, step=0):
    return task.augment(task.load(step))


def only(loss):
    return replace(LossWeights(0, 0, 0, 0, 0, 0), **{loss: 1.0})


def moved_generators(task, loss):
    objective = task.objectives[0]
    first = [next(w for w in g.parameters() if w.shape[-1] < 9) for g in (objective.to_frontal, objective.to_posed)]
    before = [weight.clone() for weight in first]
    objective(batch(task), 0).losses[loss].backward()
    torch.optim.SGD(objective.parameters(), lr=100).step()
    return [not torch.equal(*pair) for pair in zip(first, before, strict=True)]


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize("loss", ["keypoint", "cycle", "adversarial"])
def test_each_loss_of_equation_three_alone_changes_both_generators(task, loss, guided):
    made = task(losses=only(loss), warm_share=0, network=GeneratorArchitecture(channels=2, guided=guided))
    assert moved_generators(made, loss) == [True, True]
    assert all(weight.grad is None for weight in made.objectives[1].parameters())


@pytest.mark.parametrize("source", ["mtcnn", "fan"])
def test_the_other_keypoint_sources_change_both_generators_too(task, request, source):
    if source == "fan":
        request.getfixturevalue("fan_file")
    made = task(losses=only("keypoint"), warm_share=0, keypoint_source=source)
    assert moved_generators(made, "keypoint") == [True, True]
    assert all(weight.grad is None for weight in made.judges.keypoints.parameters())


def test_damaged_fan_weights_are_named(fan_file):
    fan_file.write_bytes(fan_file.read_bytes()[:5000])
    with pytest.raises(ModelFileError, match="damaged"):
        load_keypoint_source("fan")


@pytest.mark.parametrize("name", ["mobilefacenet", "facenet"])
def test_the_identity_loss_changes_the_frontalizer(request, task, name):
    request.getfixturevalue(name)
    made = task(losses=only("identity"), warm_share=0, identity_recognizer=name)
    assert moved_generators(made, "identity") == [True, False]


def test_the_identity_loss_reaches_the_face_and_not_the_hair(task, mobilefacenet):
    pairs = batch(task(losses=only("identity"), warm_share=0))
    made = pairs.posed.pictures.clone().requires_grad_()
    identity_loss(mobilefacenet, pairs.frontal._replace(pictures=made), pairs.frontal, pairs.face, False).backward()
    assert made.grad[..., :25, :].abs().max() == 0 < made.grad[..., 60:110, :].abs().max()


def test_the_symmetry_loss_changes_the_frontalizer(task):
    assert moved_generators(task(losses=only("symmetry"), warm_share=0), "symmetry") == [True, False]


def test_a_model_records_its_identity_recogniser_and_hands_it_on(ftgan, train, config, dataset, sface, tmp_path):
    train("frontalizer", *config("identity_recognizer = 'sface'\n[losses]\nidentity = 1"))
    train("frontalizer", "--init", tmp_path / "run" / "model.safetensors", run="further")
    model = tmp_path / "further" / "model.safetensors"
    assert [one.name for one in load_model(Generator, model).loss_recognizers] == ["sface"]
    options = "--model", model, "--method", "original", "--recognizer", "sface"
    ran = ftgan("benchmark", "recognition", dataset, "-o", tmp_path / "report", *options)
    assert (ran.status, "guided or trained further" in ran.err) == (2, True)


@pytest.fixture
def vgg_file(tmp_path, monkeypatch):
    """Made-up weights, since the published ones are 550 MB."""
    monkeypatch.setenv("FTGAN_MODELS", str(tmp_path))
    save_file(VggTrunk().state_dict(), VGG16.path)
    return VGG16.path


def test_the_inner_face_loss_changes_the_frontalizer_and_heeds_the_face_alone(task, vgg_file):
    made = task(losses=only("inner_face"), warm_share=0)
    assert moved_generators(made, "inner_face") == [True, False]
    front = batch(made).frontal.pictures
    no_hair, no_eyes = front.clone(), front.clone()
    no_hair[..., :30, :] = no_eyes[..., 55:70, :] = 0
    assert inner_face_loss(made.judges.vgg, no_hair, front) == 0 < inner_face_loss(made.judges.vgg, no_eyes, front)


def test_other_weights_in_vggs_place_are_named(vgg_file):
    save_file({"other": torch.zeros(1)}, vgg_file)
    with pytest.raises(ModelFileError, match=r"vgg16.* holds other weights"):
        load_imagenet(VggTrunk())


@pytest.mark.parametrize(("yaw", "mole_sides"), [(25.0, 1), (80.0, 2), (-80.0, 0)])
def test_a_profiles_target_is_its_near_half_twice(task, yaw, mole_sides):
    made = task(pairing=replace(TINY.pairing.plain(), mirror_targets=True))
    loaded = made.load(0)._replace(yaws=torch.tensor([yaw]))
    x, y = loaded.crops.frontal.placement[0, 54].round().long()
    loaded.crops.frontal.canvases[0, :3, y - 6 : y + 6, x - 6 : x + 6] = torch.tensor([0, 255, 0]).view(3, 1, 1)
    red, green, _ = made.augment(loaded).frontal.pictures[0]
    assert sum(bool(half.any()) for half in (green - red > 0.5).chunk(2, dim=1)) == mole_sides


def test_a_front_loses_the_rim_of_backdrop_that_its_mask_leaves(task):
    made = task(pairing=TINY.pairing.plain())
    loaded = made.load(0)
    loaded.crops.posed.canvases[:, :3] = 0
    front = loaded.crops.frontal.canvases
    front[:] = 255
    front[:, 3, 109:211, 109:211] = front[:, :3, 110:210, 110:210] = 0
    assert made.augment(loaded).frontal.pictures.max() < 0.15


def test_mtcnns_points_lie_on_the_eyes_nose_and_mouth(task):
    pair = batch(task(pairing=TINY.pairing.plain()))
    true = pair.frontal.keypoints[0]
    found = load_keypoint_source("mtcnn").points(pair.frontal.pictures, true_box(true[None]))[0]
    wanted = torch.stack([true[36:42].mean(0), true[42:48].mean(0), true[30], true[48], true[54]])
    assert (found - wanted).norm(dim=1).max() < 6


@pytest.mark.parametrize("name", ["hourglass", "mtcnn"])
def test_the_keypoint_loss_measures_a_shift(task, name):
    pair, source = batch(task(pairing=TINY.pairing.plain())), load_keypoint_source(name)
    losses = [keypoint_loss(source, pair.frontal.pictures.roll(shift, 3), pair.frontal) for shift in (0, 6)]
    assert [float(loss) * PORTRAIT.width_px for loss in losses] == pytest.approx([0, 6], abs=2)


def test_unpaired_training_aims_at_the_mean_front_whatever_front_is_drawn(task):
    made = task(TINY.unpaired(), network=GeneratorArchitecture(channels=2, guided=False))
    mean = made.judges.mean_front
    assert torch.allclose(true_box(mean[None])[0, :3], PORTRAIT.centre_box()[0, :3], atol=3)
    pair = batch(made)
    before = made.objectives[0](pair, 0).losses
    mean += 30
    after = made.objectives[0](pair, 0).losses
    assert set(before) == {"adversarial", "cycle", "keypoint"}
    assert after["keypoint"] != before["keypoint"]


def test_the_last_stage_trains_on_the_whole_objective(task):
    made = task()
    generators, discriminators = made.objectives
    assert (set(generators(batch(made), 0).losses), discriminators.active(0)) == ({"pixel", "outline"}, False)
    pair = batch(made, 3)
    losses, shown = generators(pair, 3)
    assert set(losses) == {"pixel", "outline", "adversarial", "cycle", "keypoint"}
    assert set(discriminators(shown, 3).losses) == {"discriminator_frontal", "discriminator_posed"}


def test_a_patch_is_seventy_pixels():
    # Instance norm ties every pixel to every score a little, so it is left out.
    layers = [layer for layer in PatchDiscriminator(2).layers if not isinstance(layer, torch.nn.GroupNorm)]
    picture = torch.rand(1, 3, 160, 160, requires_grad=True)
    torch.nn.Sequential(*layers)(picture)[0, 0, 9, 9].backward()
    assert picture.grad.abs().sum((0, 1, 2)).count_nonzero() == 70


def test_a_full_pool_swaps_about_half_of_the_pictures_for_earlier_ones():
    torch.manual_seed(0)
    pool = ImagePool(5, PORTRAIT)
    shown = [int(pool(torch.full((1, 3, 160, 160), float(n)), n).mean()) for n in range(205)]
    assert shown[:5] == [0, 1, 2, 3, 4]
    assert all(picture <= n for n, picture in enumerate(shown))
    assert 80 < sum(picture < n for n, picture in enumerate(shown)) < 120


def test_a_morph_takes_the_donors_parts_to_the_same_keypoints_and_keeps_the_hair(faces):
    crops = faces.store.load(faces.store.rows([photo for photo in faces.train if photo.frontal][:2]))
    (ours, donor), (points, donor_points) = (crops.canvases / 255).split(1), crops.placement.split(1)
    x, y = donor_points[0, 30].round().long()
    donor[0, :3, y - 4 : y + 5, x - 4 : x + 5] = 0
    before = ours.clone()
    morph(ours, points, donor.roll(20, 3), donor_points + torch.tensor([20, 0]), torch.ones(1, 68, 1))
    x, y = points[0, 30].round().long()
    assert ours[0, :3, y, x].max() < 0.1 < before[0, :3, y, x].min()
    assert torch.allclose(ours[..., :75, :], before[..., :75, :], atol=0.02)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (AlignerTask, ALIGNERS["tiny"]),
        (KeypointTask, HOURGLASSES["tiny"]),
        (FrontalizerTask, replace(TINY, pairing=replace(TINY.pairing, morph_share=1.0))),
        (
            FrontalizerTask,
            replace(TINY, network=GeneratorArchitecture(2, guided=False), pairing=PRESETS["paper"].pairing),
        ),
    ],
)
def test_augmentation_stays_on_the_device(faces, kind, settings):
    # The meta device holds no values, so this also shows that augmenting never reads one back.
    made, device = kind(settings, faces, None), torch.device("meta")
    made.network.to(device)
    loaded = send_to_device(made.load(3), device)
    with device:
        assert {value.device for value in tree_leaves(made.augment(loaded)) if torch.is_tensor(value)} == {device}


def test_the_spike_loss_leaves_even_features_alone_and_shrinks_a_spike():
    norm, maps = torch.nn.GroupNorm(1, 4), torch.randn(1, 4, 20, 20, generator=torch.Generator().manual_seed(0))
    assert spike_loss([maps]) == 0
    maps[0, 0, 0, 0] = 60
    with norm_inputs(norm) as seen:
        norm(maps.requires_grad_())
    norm(maps)
    spike_loss(seen).backward()
    assert (len(seen), int(maps.grad.argmax())) == (1, 0)
