"""The device's half of the generator's samples: a side view, its warp and a front, all made less like a studio's."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.boxes import true_box
from alignment.geometry.canvas import within
from alignment.geometry.filling import fill_softly, shrink_mask
from alignment.geometry.frames import CANVAS, Frame
from alignment.geometry.layouts import LEFT_EYE
from alignment.geometry.maps import per_picture, ramp, sample
from alignment.geometry.oval import FACE_OVAL
from alignment.head.far_side import fill_hidden, hidden_side
from ftgan.models.generators.generator import Views
from ftgan.pipeline.stages.warp import outlined_views
from ftgan.training.faces import augment
from ftgan.training.faces.bending import bend, cells, nearness, spread_over
from ftgan.training.faces.morph import morph, morph_shares, skin_colour
from ftgan.training.frontalizer.pair_loading import LoadedPairs, Pairing

# In eye-to-mouth units: how far a keypoint pulls when a front is registered, and how far from one blotches reach.
_REGISTER_REACH, _BLOTCH_REACH = 0.545, 0.262
_RIM_PX = 2
# Over these yaws, a side view tells less and less of the far half.
_FAR_HALF_UNKNOWN_DEGREES = (35, 60)
_BUSY_SHARE, _CLUTTER_SIZE = 0.55, torch.Size((160, 160))


class View(NamedTuple):
    pictures: Tensor
    """(n, 3, h, w), in 0..1."""
    keypoints: Tensor
    """(n, 68, 2), in their pixels."""


class CycleMaps(NamedTuple):
    """Sampling grids between the two views, with which a made picture can be warped again."""

    to_front: Tensor
    from_front: Tensor


class Outlines(NamedTuple):
    """What an outlined generator must find. Masks are (n, 1, h, w)."""

    person: Tensor
    """In the front."""
    behind: Tensor
    """Where the side view's crop shows its surroundings."""
    surroundings: Tensor
    """Those, filled: what both the real front and the made one stand before."""
    known: Tensor
    """0 beyond the edge of the front's photo."""


class Pairs(NamedTuple):
    posed: View
    frontal: View
    views: Views
    """What G is given."""
    face: Tensor
    """(n, 1, h, w): 1 on the front's face."""
    cycle: CycleMaps | None
    outlines: Outlines | None

    def views_of_side(self, posed: Tensor) -> Views:
        """G's arguments for another picture of the same side views."""
        return self.views._replace(crop=posed, warp=sample(posed, self.cycle.to_front) if self.cycle else posed)

    def views_of_front(self, frontal: Tensor) -> Views:
        """Ḡ's arguments. A guided Ḡ learns which view is wanted from the warp onto that view's keypoints."""
        warp = sample(frontal, self.cycle.from_front) if self.cycle else frontal
        return Views(frontal, warp, torch.zeros_like(self.views.hidden), self.views.yaw)


class _Draft(NamedTuple):
    """Pairs in the making. The side views are still canvases, and the fronts are already in the frame."""

    canvases: Tensor
    canvas_backdrop: Tensor
    fronts: Tensor
    front_backdrop: Tensor
    sampling_grids: Tensor
    hidden: Tensor


def make_pairs(loaded: LoadedPairs, pairing: Pairing, outlined: bool) -> Pairs:
    """Without a mesh, the warp is the plain crop."""
    frame, boxes = loaded.frame, loaded.boxes
    canvases, front_canvases = _morphed(loaded)
    front_grids, front_keypoints = _front_geometry(loaded, pairing.register)
    fronts, front_backdrop = sample(front_canvases, front_grids, "bicubic").split(3, dim=1)
    grids = loaded.mesh.to_front if loaded.mesh else frame.grid(boxes)
    hidden = hidden_side(frame, grids, loaded.yaws)
    face = ramp(FACE_OVAL.radius(frame, hidden.device), zero=1.25, one=0.95).expand_as(hidden)
    draft = _Draft(canvases[:, :3], canvases[:, 3:], fronts, front_backdrop.clamp(0, 1), grids, hidden)
    if pairing.register and pairing.mirror_targets:
        draft = _with_mirrored_fronts(draft, loaded, face)
    if loaded.mesh:
        draft = _in_one_light(draft, face, loaded.other_light)
    if loaded.mesh and pairing.blotch_share:
        draft = _blotched(draft, loaded.crops.posed.placement, pairing.blotch_share)
    if pairing.augment:
        draft = _cluttered(draft, frame, boxes, behind_fronts=not outlined)
        draft = _badly_taken(draft, pairing)
    crops, warps, fronts = _finished(draft, frame, boxes, front_keypoints, face, pairing.augment)
    views, outlines = Views(crops, warps, hidden, loaded.yaws), None
    if outlined:
        views, outlines = _with_outlines(loaded, draft, views, front_grids, pairing)
        # A mask leaves a rim of the backdrop, which the generator would learn as a halo.
        rimless = fill_softly(fronts, shrink_mask(outlines.person, _RIM_PX))
        fronts = torch.lerp(outlines.surroundings, rimless, outlines.person)
    posed = View(views.crop, frame.from_source(loaded.crops.posed.placement, boxes))
    return Pairs(posed, View(fronts, front_keypoints), views, face, _cycle_maps(loaded), outlines)


def _morphed(loaded: LoadedPairs) -> list[Tensor]:
    """The posed and the frontal canvases, in 0..1, with any donors' parts blended in."""
    views = [crops.canvases / 255 for crops in loaded.crops]
    if loaded.donors:
        donors = [crops.canvases / 255 for crops in loaded.donors]
        count = len(donors[0])
        shares = morph_shares(count)
        own_skin = skin_colour(views[1][:count], loaded.crops.frontal.placement[:count])
        gain = own_skin / skin_colour(donors[1], loaded.donors.frontal.placement)
        for canvases, donor, own, given in zip(views, donors, loaded.crops, loaded.donors, strict=True):
            donor[:, :3] *= gain
            morph(canvases[:count], own.placement[:count], donor, given.placement, shares)
    return views


def _front_geometry(loaded: LoadedPairs, register: bool) -> tuple[Tensor, Tensor]:
    """The sampling grids that bring the fronts into the frame, and their keypoints there."""
    frame, points = loaded.frame, loaded.crops.frontal.placement
    if not register:
        return frame.grid(true_box(points)), frame.from_source(points, true_box(points))
    targets = frame.from_units(loaded.targets)
    return bend(frame, targets, points, _REGISTER_REACH), targets


def _with_mirrored_fronts(draft: _Draft, loaded: LoadedPairs, face: Tensor) -> _Draft:
    far_half = hidden_side(loaded.frame, loaded.frame.grid(loaded.boxes), loaded.yaws, _FAR_HALF_UNKNOWN_DEGREES)
    return draft._replace(fronts=fill_hidden(draft.fronts, far_half * face * (1 - draft.front_backdrop.flip(3))))


def _in_one_light(draft: _Draft, face: Tensor, other_light: Tensor) -> _Draft:
    """A front from another day has other light, which the generator could only learn as noise."""
    seen, warps = (face == 1) * (1 - draft.hidden), sample(draft.canvases, draft.sampling_grids)
    side_light, front_light = ((maps * seen).sum((2, 3), keepdim=True) + 1 for maps in (warps, draft.fronts))
    return draft._replace(fronts=draft.fronts * torch.where(per_picture(other_light), side_light / front_light, 1))


def _blotched(draft: _Draft, keypoints: Tensor, share: float) -> _Draft:
    """With made-up stubble and marks on the side views' faces, which the warp carries to their fronts."""
    count = len(keypoints)
    near = nearness(cells(CANVAS), keypoints, _BLOTCH_REACH * CANVAS.unit_px)
    face = spread_over(CANVAS, near.sum(2, keepdim=True).clamp(max=1)) * (1 - draft.canvas_backdrop)
    change = (augment.blotches(count, CANVAS.size) - 1) * face * augment.chance(share, count)
    carried = fill_hidden(sample(change, draft.sampling_grids), draft.hidden) * (1 - draft.front_backdrop)
    return draft._replace(canvases=draft.canvases * (1 + change), fronts=draft.fronts * (1 + carried))


def _cluttered(draft: _Draft, frame: Frame, boxes: Tensor, behind_fronts: bool) -> _Draft:
    """With `behind_fronts`, both views get the same background, which the generator can then learn to leave alone."""
    clutter = F.interpolate(augment.clutter(len(boxes), _CLUTTER_SIZE), CANVAS.size, mode="bilinear")
    busy = augment.chance(_BUSY_SHARE, len(boxes))
    draft = draft._replace(canvases=torch.lerp(draft.canvases, clutter, draft.canvas_backdrop * busy))
    if not behind_fronts:
        return draft
    background = fill_hidden(frame.crop(clutter, boxes), draft.hidden.flip(3))
    return draft._replace(fronts=torch.lerp(draft.fronts, background, draft.front_backdrop * busy))


def _badly_taken(draft: _Draft, pairing: Pairing) -> _Draft:
    """The side views alone get uneven light, blur, noise, and things in front of them."""
    canvases = augment.relight(augment.occlude_few(draft.canvases, pairing.occluded_share), pairing.uneven_light)
    return draft._replace(canvases=augment.degrade(canvases, pairing.blurred_share, 3))


def _finished(
    draft: _Draft, frame: Frame, boxes: Tensor, front_keypoints: Tensor, face: Tensor, augmented: bool
) -> tuple[Tensor, ...]:
    """The crops, the warps and the fronts."""
    crops, warps = (sample(draft.canvases, grids, "bicubic") for grids in (frame.grid(boxes), draft.sampling_grids))
    if not augmented:
        return tuple(pictures.clamp(0, 1) for pictures in (crops, warps, draft.fronts))
    gain = _skin_details(frame, front_keypoints, face * (1 - draft.front_backdrop))
    return augment.recolour(torch.cat([crops, warps * gain, draft.fronts * gain], 3), 0.6).chunk(3, 3)


def _with_outlines(
    loaded: LoadedPairs, draft: _Draft, views: Views, front_grids: Tensor, pairing: Pairing
) -> tuple[Views, Outlines]:
    frame, posed, level_grids = loaded.frame, loaded.crops.posed, loaded.frame.grid(loaded.boxes)
    tight = augment.tight_extents(posed.placement, pairing.tight_share)
    extents = torch.stack([torch.maximum(tight, posed.extents)[:, 0], torch.minimum(tight, posed.extents)[:, 1]], 1)
    covers = augment.covers(posed.placement, pairing.covered_share)
    crops_seen, seen = (
        within(extents, grids) * (1 - sample(covers, grids)) for grids in (level_grids, draft.sampling_grids)
    )
    views = outlined_views(frame, views.crop, views.warp, views.yaw, draft.sampling_grids, crops_seen, seen)
    behind = sample(draft.canvas_backdrop, level_grids) * crops_seen
    surroundings = fill_softly(views.crop, shrink_mask(behind, 4))
    known = within(loaded.crops.frontal.extents, front_grids)
    return views, Outlines(1 - draft.front_backdrop, behind, surroundings, known)


def _skin_details(frame: Frame, keypoints: Tensor, skin: Tensor) -> Tensor:
    """Factors for a warp and its front alike: a made-up complexion, spectacles and fine lines."""
    eyes = frame.to_units(keypoints[:, LEFT_EYE].mean(1))
    gain = (1 + augment.complexion(len(eyes), frame.size)) * augment.markings(frame, eyes)
    return 1 + (gain - 1) * skin


def _cycle_maps(loaded: LoadedPairs) -> CycleMaps | None:
    if loaded.mesh is None or loaded.mesh.from_front is None:
        return None
    in_canvas = loaded.mesh.to_front
    in_crop = loaded.frame.from_source(in_canvas.flatten(1, 2), loaded.boxes).view_as(in_canvas)
    return CycleMaps(in_crop, loaded.mesh.from_front)
