"""The device's half of the generator's samples: a side view, its warp and a front, all made less like a studio's."""

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.boxes import CANVAS, PORTRAIT, pixel_grid, sample, true_box
from alignment.geometry.layouts import LEFT_EYE
from alignment.head.mesh import fill_hidden, hidden_side
from ftgan.training.engine.task import Batch
from ftgan.training.faces import augment
from ftgan.training.faces.bending import bend, cells, nearness, spread_over
from ftgan.training.faces.morph import morph, morph_shares, skin_colour
from ftgan.training.frontalizer.pair_loading import Pairing

_SIZE = torch.Size((PORTRAIT.height_px, PORTRAIT.width_px))


def make_pairs(loaded: Batch, pairing: Pairing) -> Batch:
    """From what a PairLoader gives: PORTRAITs `posed`, `warp` and `frontal`, G's other inputs, and the keypoints.

    `face` (n, 1, 160, 160) marks the front's face. `to_front` and `from_front` are the maps between the
    two PORTRAITs, with which a made picture can be warped again. Without a mesh, the warp is the plain crop.
    """
    canvases, fronts = _morphed(loaded)
    boxes, yaws, shapes, points = (loaded[name] for name in ("boxes", "yaw", "shapes", "frontal_keypoints"))
    count = len(yaws)
    if pairing.register:
        front = sample(fronts, bend(PORTRAIT, shapes, points, 24), "bicubic")
    else:
        shapes = PORTRAIT.from_source(points, true_box(points))
        front = PORTRAIT.crop(fronts, true_box(points), "bicubic")
    sources = loaded["sources"] if "sources" in loaded else PORTRAIT.grid(boxes)
    hidden, face = hidden_side(sources, yaws), _face_mask(shapes)
    photos, front, backdrop = canvases[:, :3], front[:, :3], front[:, 3:].clamp(0, 1)
    if "sources" in loaded:
        # A front from another day has other light, which the generator could only learn as noise.
        seen = (face == 1) * (1 - hidden)
        ours, theirs = ((maps * seen).sum((2, 3), keepdim=True) + 1 for maps in (sample(photos, sources), front))
        front = torch.where(loaded["other_light"].view(-1, 1, 1, 1), front * ours / theirs, front)
    if pairing.blotch_share and "sources" in loaded:
        marks = _blotches(loaded["posed_keypoints"], canvases[:, 3:], pairing.blotch_share)
        photos, front = photos * marks, front * (1 + (fill_hidden(sample(marks, sources), hidden) - 1) * (1 - backdrop))
    if pairing.augment:
        # Both views get the same background, which the generator can then learn to leave alone.
        clutter = F.interpolate(augment.clutter(count, _SIZE), photos.shape[2:], mode="bilinear")
        busy = augment.chance(0.55, count)
        photos = torch.lerp(photos, clutter, canvases[:, 3:] * busy)
        front = torch.lerp(front, fill_hidden(PORTRAIT.crop(clutter, boxes), hidden.flip(3)), backdrop * busy)
        photos = augment.degrade(augment.relight(photos, 0.3), 0.15, 3)
    warp = sample(photos, sources, "bicubic")
    if pairing.augment:
        marks = (1 + augment.complexion(count, _SIZE)) * augment.markings(shapes[:, LEFT_EYE].mean(1), _SIZE)
        marks = torch.lerp(torch.ones_like(marks), marks, face * (1 - backdrop))
        warp, front = warp * marks, front * marks
    pictures = torch.cat([PORTRAIT.crop(photos, boxes, "bicubic"), warp, front], 3)
    pictures = augment.recolour(pictures, 0.6) if pairing.augment else pictures.clamp(0, 1)

    batch = dict(zip(("posed", "warp", "frontal"), pictures.chunk(3, 3), strict=True))
    batch |= {"hidden": hidden, "yaw": yaws, "face": face, "frontal_keypoints": shapes}
    batch["posed_keypoints"] = PORTRAIT.from_source(loaded["posed_keypoints"], boxes)
    if "from_front" in loaded:
        batch["to_front"] = PORTRAIT.from_source(sources.flatten(1, 2), boxes).view_as(sources)
        batch["from_front"] = loaded["from_front"]
    return batch


def _morphed(loaded: Batch) -> list[Tensor]:
    """The posed and the frontal canvases, in 0..1."""
    views = {view: loaded[view] / 255 for view in ("posed", "frontal")}
    if "donor_posed" in loaded:
        donors = {view: loaded[f"donor_{view}"] / 255 for view in views}
        count = len(donors["posed"])
        shares = morph_shares(count)
        ours = skin_colour(views["frontal"][:count], loaded["frontal_keypoints"][:count])
        gain = ours / skin_colour(donors["frontal"], loaded["donor_frontal_keypoints"])
        for view, canvases in views.items():
            donors[view][:, :3] *= gain
            points, donor_points = loaded[f"{view}_keypoints"][:count], loaded[f"donor_{view}_keypoints"]
            morph(canvases[:count], points, donors[view], donor_points, shares)
    return list(views.values())


def _blotches(keypoints: Tensor, backdrop: Tensor, share: float) -> Tensor:
    """Factors (n, 1, 320, 320) for side views' canvases, which are 1 away from the face."""
    count = len(keypoints)
    face = spread_over(CANVAS, nearness(cells(CANVAS), keypoints, 14).sum(2, keepdim=True).clamp(max=1))
    return 1 + (augment.blotches(count, backdrop.shape[2:]) - 1) * face * (1 - backdrop) * augment.chance(share, count)


def _face_mask(shapes: Tensor) -> Tensor:
    """A soft ellipse over the face from forehead to chin."""
    low, high = shapes.amin(1)[:, None, None], shapes.amax(1)[:, None, None]
    radius = ((pixel_grid(_SIZE[1], _SIZE[0]) - (low + high) / 2) / ((high - low) / 2)).norm(dim=-1)
    return ((1.35 - radius) / 0.3).clamp(0, 1)[:, None]
