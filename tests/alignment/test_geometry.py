import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from alignment.detection.aligner import AlignerArchitecture, BoxAligner, PaperNetwork
from alignment.geometry import boxes, layouts
from alignment.geometry.canvas import cut_canvas, to_tensor
from alignment.geometry.frames import CANVAS, PORTRAIT
from alignment.geometry.maps import pixel_grid, sample
from alignment.head.face3d import Face3D, Face3DArchitecture
from alignment.head.far_side import Turn, fill_hidden, hidden_side
from alignment.head.mesh import Head
from alignment.head.mouth import without_cold_mouths
from alignment.head.reconstruction import reconstruct
from alignment.head.triangles import piecewise_affine
from alignment.keypoints.hourglass import soft_argmax
from ftgan.models.storage.weights import load_model

a_box = st.tuples(st.floats(-50, 400), st.floats(-50, 400), st.floats(20, 300), st.floats(-1.5, 1.5)).map(
    lambda values: torch.tensor([values])
)
an_offset = st.tuples(*[st.floats(-0.5, 0.5)] * 4).map(lambda values: torch.tensor([values]))


@pytest.fixture(scope="module")
def face3d():
    return load_model(Face3D).network


def view(shape, yaw, roll=0.0, scale=50.0):
    yaw, roll = math.radians(yaw), math.radians(roll)
    flat = torch.stack([shape[:, 0] * math.cos(yaw) + shape[:, 2] * math.sin(yaw), shape[:, 1]], 1)
    return scale * flat @ torch.tensor([[math.cos(roll), math.sin(roll)], [-math.sin(roll), math.cos(roll)]]) + 160


@given(a_box, an_offset)
def test_an_inverted_offset_undoes_it(box, offset):
    assert torch.allclose(boxes.move(boxes.move(box, offset), boxes.invert(offset)), box, atol=1e-3)


@given(a_box, a_box)
def test_frames_carry_points_and_boxes_there_and_back(box, other):
    point = other[None, :, :2]
    assert torch.allclose(CANVAS.to_source(CANVAS.from_source(point, box), box), point, atol=1e-2)
    assert torch.allclose(CANVAS.box_to_source(CANVAS.box_from_source(other, box), box), other, atol=1e-2)


@given(a_box, st.floats(-0.5, 0.5))
def test_corner_error_of_a_shift_is_the_shift(box, shift):
    moved = boxes.move(box, torch.tensor([[shift, 0, 0, 0]]))
    assert float(boxes.corner_error(moved, box)) == pytest.approx(abs(shift), abs=1e-4)


@given(yaw=st.floats(-90, 90), roll=st.floats(-40, 40))
def test_the_true_box_fixes_the_eyes_and_the_mouth(face3d, yaw, roll):
    points = view(face3d.mean, yaw, roll)[None]
    inside = PORTRAIT.from_source(points, boxes.true_box(points))[0]
    assert inside[layouts.EYES].mean(0).tolist() == pytest.approx([79.5, 61.9], abs=0.01)
    assert inside[layouts.MOUTH].mean(0).tolist() == pytest.approx([79.5, 105.9], abs=0.01)


@given(yaw=st.floats(-90, 90), roll=st.floats(-40, 40), scale=st.floats(10, 500))
def test_the_camera_gives_yaw_and_roll(face3d, yaw, roll, scale):
    pose = face3d.fit(view(face3d.mean, yaw, roll, scale))
    assert pose.yaw == pytest.approx(yaw, abs=0.1)
    assert math.degrees(pose.box[0, 3]) == pytest.approx(roll, abs=0.1)


def test_positive_yaw_looks_to_the_left(face3d):
    points = view(face3d.mean, 50)
    assert points[30, 0] < points[layouts.JAW, 0].mean()


def test_mirroring_keypoints_gives_the_opposite_view(face3d):
    assert torch.allclose(layouts.mirror(view(face3d.mean, 40), 321), view(face3d.mean, -40), atol=1e-3)


@given(yaw=st.floats(-35, 35), roll=st.floats(-30, 30))
def test_a_warp_with_true_keypoints_brings_them_to_the_template(face3d, yaw, roll):
    points = view(face3d.mean, yaw, roll)
    head = Head.fit(face3d, points)
    front = PORTRAIT.from_units(head.front)
    grids = head.mesh().to_front(PORTRAIT)
    read_back = sample(grids.permute(2, 0, 1)[None], front[None, None])[0, :, 0].T
    # The far jaw is read from the outline, not from behind the cheek.
    far_jaw = (torch.arange(68) < 17) & (face3d.mean[:, 0] * yaw < 0)
    assert (read_back - points)[~far_jaw].norm(dim=1).mean() < 0.5


@pytest.mark.parametrize("yaw", [-25, 25])
def test_the_far_side_does_not_fold_back_over_the_face(face3d, yaw):
    points = view(face3d.mean, yaw)
    head = Head.fit(face3d, points)
    mesh = head.mesh()
    assert mesh.to_front(PORTRAIT)[70:100, :, 0].diff(dim=1).min() > -0.1


@pytest.mark.parametrize("yaw", [-70, 70])
def test_the_hidden_side_is_filled_from_the_visible_one(face3d, yaw):
    points = view(face3d.mean, yaw)
    head = Head.fit(face3d, points)
    mesh = head.mesh()
    near_jaw = points[13 if yaw > 0 else 3]
    spot = ((pixel_grid(320, 320) - near_jaw).norm(dim=-1) < 6).float().expand(1, 3, -1, -1)
    grids = mesh.to_front(PORTRAIT)[None]
    filled = fill_hidden(sample(spot, grids), hidden_side(PORTRAIT, grids, mesh.yaw[None]))
    assert sample(filled, PORTRAIT.from_units(mesh.frontal[None, None, [3, 13]])).min() > 0.8
    assert hidden_side(PORTRAIT, mesh.to_front(PORTRAIT)[None], torch.tensor([head.pose.yaw])).mean() == pytest.approx(
        0.5, abs=0.01
    )


def completed(face3d, yaw, paint):
    """A warp that `paint` draws from the frontal keypoints, with its far half filled; and those keypoints."""
    points = view(face3d.mean, yaw)
    head = Head.fit(face3d, points)
    front = PORTRAIT.from_units(head.front)
    grids = head.mesh().to_front(PORTRAIT)[None]
    hidden = hidden_side(PORTRAIT, grids, torch.tensor([math.copysign(40, yaw)]))
    return fill_hidden(
        paint(front).expand(1, 3, -1, -1), hidden, Turn(PORTRAIT, grids, head.front[None], torch.tensor([yaw]))
    ), front


@pytest.mark.parametrize(("yaw", "kept"), [(24, True), (-24, True), (60, False), (-60, False)])
def test_a_mole_by_the_far_eye_survives_a_small_turn_only_and_is_not_doubled(face3d, yaw, kept):
    far, near = (39, 42) if yaw > 0 else (42, 39)
    made, front = completed(face3d, yaw, lambda at: 0.6 * ((pixel_grid(160, 160) - at[far]).norm(dim=-1) > 3))
    at_far, at_near = sample(made, front[None, None, [far, near]]).mean(1).flatten()
    assert (at_far < 0.15) if kept else (at_far > 0.55)
    assert at_near == pytest.approx(0.6)


@pytest.mark.parametrize("yaw", [-24, 24])
def test_side_light_reaches_the_mirrored_cheek_but_not_the_background(face3d, yaw):
    made, front = completed(
        face3d, yaw, lambda _: 0.5 + math.copysign(0.3, yaw) * torch.linspace(-4, 4, 160).tanh().expand(160, -1)
    )
    cheeks = torch.lerp(front[[2, 14]], front[29], 0.22)
    far, near = sample(made, cheeks[None, None]).mean(1).flatten()[[0, 1] if yaw > 0 else [1, 0]]
    assert far < 0.75 * near
    assert torch.allclose(made[..., :20], made[..., -20:].flip(3))


def test_nothing_of_a_front_is_hidden(face3d):
    points = view(face3d.mean, 2)
    head = Head.fit(face3d, points)
    grids = head.mesh().to_front(PORTRAIT)
    assert hidden_side(PORTRAIT, grids[None], torch.tensor([head.pose.yaw])).max() == 0


def test_depth_is_recovered_from_views_with_wrong_nominal_yaws(face3d):
    true_yaws = torch.tensor([0.0, 30, -30, 65, -65])
    views = torch.stack([view(face3d.mean, float(yaw)) for yaw in true_yaws])
    recovered = reconstruct([views] * 2, [true_yaws * 1.35] * 2, Face3DArchitecture(), rounds=60)
    assert recovered.fit(views[3]).yaw == pytest.approx(65, abs=3)


def test_a_canvas_shows_what_its_coordinates_say():
    photo = Image.new("RGB", (300, 200))
    photo.paste("red", (20, 30, 25, 35))
    box = torch.tensor([[10.0, 40.0, 70.0, 0.0]])
    canvas = to_tensor(cut_canvas(photo, box[0]))
    red = (canvas[0] - canvas[1]).clamp(min=0)
    centre = (pixel_grid(320, 320) * red[..., None]).sum((0, 1)) / red.sum()
    assert CANVAS.to_source(centre[None, None], box).flatten().tolist() == pytest.approx([22, 32], abs=0.1)


def test_soft_argmax_reads_between_cells():
    logits = torch.full((1, 1, 8, 8), -30.0)
    logits[0, 0, 2, 4:6] = 0
    assert soft_argmax(logits).flatten().tolist() == pytest.approx([19.5, 9.5])


def test_the_papers_aligner_has_the_papers_layers():
    convolutions, subsampling = 4 * (49 + 1) + 3 * (2 * 25 + 1), 2 * (4 + 3)
    expected = convolutions + subsampling + (3 * 8 * 10 + 1) * 40 + (40 + 1) * 4
    assert sum(weight.numel() for weight in PaperNetwork().parameters()) == expected


def test_the_aligner_returns_to_its_smallest_estimate():
    aligner = BoxAligner(AlignerArchitecture(iterations=3, correction=1.0))
    shifts = iter([0.5, 0.1, 0.9, 0.0, 0.0, 0.0])
    for stage in (aligner.coarse, aligner.fine):
        stage.forward = lambda crops: torch.tensor([[next(shifts), 0, 0, 0]])
    found = aligner(torch.zeros(1, 3, 320, 320), torch.tensor([[100.0, 100, 46, 0]]))
    assert found[0].tolist() == pytest.approx([97, 100, 46, 0])


def test_imms_nose_point_is_compared_with_the_noses_base():
    assert layouts.IBUG.nose_shared_with(layouts.IMM) == layouts.IMM.nose_shared_with(layouts.IBUG)[::-1] == (33, 52)
    assert layouts.IBUG.nose_shared_with(layouts.BIOID) == (30, 14)
    assert layouts.IMM.nose_shared_with(layouts.BIOID) is None


@pytest.mark.parametrize("yaw", [-75, 20, 45])
def test_the_mean_faces_triangulation_warps_nearly_as_a_faces_own_would(face3d, yaw):
    mesh = Head.fit(face3d, view(face3d.mean + 2 * face3d.modes[:3].sum(0), yaw)).mesh()
    own = piecewise_affine(PORTRAIT.from_units(mesh.frontal), mesh.posed, PORTRAIT)
    assert (mesh.to_front(PORTRAIT) - own).norm(dim=2).mean() < 0.5


def test_at_profile_the_sky_behind_an_open_mouth_does_not_colour_it():
    warps = torch.tensor([0.7, 0.5, 0.4]).view(1, 3, 1, 1).repeat(2, 1, 160, 160)
    sky, teeth = torch.tensor([0.3, 0.5, 0.9]), torch.tensor([0.9, 0.9, 0.9])
    warps[..., 106, 80], warps[..., 10, 80], warps[..., 106, 72] = sky, sky, teeth
    at_profile, nearly_frontal = without_cold_mouths(PORTRAIT, warps, torch.tensor([70.0, 20.0]))
    assert at_profile[2, 106, 80] <= at_profile[0, 106, 80] + 1e-6
    assert ((at_profile - warps[0]).abs().amax(0) > 1e-6).sum() == 1
    assert torch.equal(nearly_frontal, warps[1])
