"""The generator that paints a person alone, and says where they end. The photo's own surroundings go behind them."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.filling import fill_softly, shrink_mask
from alignment.geometry.frames import HEAD_SCALE, PORTRAIT, Frame
from alignment.geometry.maps import grey_like, per_picture, pixel_grid, ramp, sample
from alignment.geometry.oval import FACE_OVAL
from alignment.head.far_side import fill_hidden
from alignment.head.scalp import own_colours, top_of_the_head
from alignment.head.seen_well import seen_well
from ftgan.models.generators.guided import FLOW_UNIT, LAYOUT_CELLS, source_shares
from ftgan.models.generators.trunk import Trunk, TrunkRunners, layout_maps

_RIM_CELLS = round(LAYOUT_CELLS * (HEAD_SCALE - 1) / 2)
# The surroundings are taken from this far outside the head, in eye-to-mouth units, so that no rim of it stays.
_SURROUNDINGS_MARGIN = 0.1
# On the top of the head, paint comes in patches of at least this many pixels a side.
_PATCH_PX = 8


class Layers(NamedTuple):
    """What the generator decides, as maps (n, c, h, w). They apply to a crop and a warp of any size."""

    mirrored: Tensor
    """The share of each of the warp's pixels that comes from the other half."""
    flow: Tensor
    """Where to read that then: x and y, in eye-to-mouth units."""
    warp_gain: Tensor
    """Its share of the picture, times its shading."""
    crop_gain: Tensor
    paint: Tensor
    """What is added to both."""
    outline: Tensor
    """Logits, positive on the person in the new picture."""
    behind: Tensor
    """Logits, positive where the crop shows the surroundings."""


class PaintedPerson(NamedTuple):
    person: Tensor
    """(n, 3, h, w): meaningless outside the outline."""
    layers: Layers

    @staticmethod
    def of(layers: Layers, frame: Frame, crop: Tensor, warp: Tensor) -> "PaintedPerson":
        """Apply layers to a crop and a warp in a frame that may be finer than theirs."""
        own_size = layers.paint.shape[2:]
        layers = Layers(*(F.interpolate(maps, frame.size, mode="bilinear") for maps in layers))
        moved = _moved(frame, warp, layers.mirrored, layers.flow)
        # Paint is no finer than the generator's frame, so the face takes all that is finer from the photo.
        coarse = F.interpolate(
            F.interpolate(moved, own_size, mode="bilinear", antialias=True), frame.size, mode="bicubic"
        )
        face = ramp(FACE_OVAL.radius(frame, moved.device), zero=1.1, one=0.9)
        detail = (moved - coarse) * face * (1 - layers.warp_gain - layers.crop_gain).clamp(min=0)
        return _mixed(layers._replace(paint=layers.paint + detail), moved, crop)

    def alpha(self) -> Tensor:
        """(n, 1, h, w): 1 on the person. It is sharper than the outline's odds."""
        return (2 * self.layers.outline).sigmoid()

    def composite_over(self, background: Tensor) -> Tensor:
        return torch.lerp(background, self.person, self.alpha())

    def in_surroundings(self, frame: Frame, crop: Tensor) -> Tensor:
        """Before what the crop shows around the head, softly filled where the head was."""
        margin_px = max(1, round(_SURROUNDINGS_MARGIN * frame.unit_px))
        behind = shrink_mask((2 * self.layers.behind).sigmoid(), margin_px)
        return grey_like(crop, self.composite_over(fill_softly(crop, behind)))


class OutlinedGenerator(Trunk):
    """Its first weights in each layer mean what the guided generator's do, so it can start from one."""

    def __init__(self, channels: int, blocks: int, kept: float, own_hair: bool, frame: Frame) -> None:
        steering = 9 if kept else 6
        super().__init__(channels, blocks, steering, outputs=11, layout_cells=LAYOUT_CELLS + 2 * _RIM_CELLS)
        self.kept, self.own_hair, self._cell_px = kept, own_hair, frame.width_px / LAYOUT_CELLS

    def forward(
        self,
        frame: Frame,
        crop: Tensor,
        warp: Tensor,
        hidden: Tensor,
        yaw: Tensor,
        tone: Tensor,
        runners: TrunkRunners | None = None,
    ) -> PaintedPerson:
        """For faces that look left. It reads them divided by their skin `tone` (n, 3, 1, 1)."""
        encode, decode = runners or (self.encode, self.decode)
        x = frame.unit_grid(crop.device)[..., 0]
        side = x[None, None] * (2 * PORTRAIT.unit_px / PORTRAIT.width_px)
        features = encode(crop / tone, warp / tone, hidden, yaw, side, self._layout_in(frame))
        steering = F.interpolate(self.steer(features).float(), frame.size, mode="bilinear")
        flow, more_hidden, shadings = steering[:, :2], steering[:, 2:3], (steering[:, 3:] / 2).tanh().exp()
        if self.own_hair:
            top = top_of_the_head(frame, crop.device)
            more_hidden = more_hidden * (1 - top)
        flow, mirrored = FLOW_UNIT * flow, (8 * (hidden - 0.5 + more_hidden)).sigmoid() * ramp(x, 0.045, -0.045)
        moved = _moved(frame, warp, mirrored, flow)

        outputs = decode(features, moved / tone, crop / tone)
        logits, residual, paint, outline, behind = outputs.split([3, 3, 3, 1, 1], dim=1)
        from_warp, from_crop, from_paint = source_shares(logits).split(1, dim=1)
        added = tone * (from_warp * residual / 4 + from_paint * (paint + 1) / 2)
        warp_gain = from_warp * shadings[:, :3]
        kept = torch.zeros_like(hidden)
        if self.kept:
            # What is kept has a shading of its own, since under paint the warp is dimmed.
            kept = self._kept_shares(frame, yaw) * (1 - fill_hidden(hidden, mirrored))
            warp_gain, from_crop, added = (maps * (1 - kept) for maps in (warp_gain, from_crop, added))
            warp_gain = warp_gain + kept * shadings[:, 3:]
        layers = Layers(mirrored, flow, warp_gain, from_crop, added, 4 * outline, 4 * behind)
        if self.own_hair:
            painted_shares = _in_patches((1 - from_warp) * (1 - kept), torch.minimum(hidden, hidden.flip(3)))
            layers = _with_own_hair(layers, top, painted_shares, own_colours(frame, warp, hidden))
        return _mixed(layers, moved, crop)

    def _layout_in(self, frame: Frame) -> Tensor:
        rim = round((self.layout.shape[3] - frame.width_px / self._cell_px) / 2)
        return layout_maps(F.pad(self.layout, [-rim] * 4), frame)

    def _kept_shares(self, frame: Frame, yaw: Tensor) -> Tensor:
        """(n, 1, h, w): how much is only moved and shaded. Paint is nearer the truth, but more like everyone else."""
        # Training keeps the photo's pixels in random samples, without telling the network, so paint can't cancel them.
        share = per_picture((torch.rand_like(yaw) < self.kept).float()) if self.training else self.kept
        return share * seen_well(frame, yaw)


def _in_patches(painted_shares: Tensor, unseen: Tensor) -> Tensor:
    """Smooth shares of paint. It also comes in gradually where neither side of the head shows."""
    shares, unseen = F.avg_pool2d(torch.cat([painted_shares, unseen], 1), _PATCH_PX).split(1, dim=1)
    unseen = ramp(F.avg_pool2d(unseen, 3, 1, 1, count_include_pad=False), zero=0.15, one=1)
    return F.interpolate(torch.maximum(shares, unseen), painted_shares.shape[2:], mode="bilinear")


def _with_own_hair(layers: Layers, top: Tensor, painted_shares: Tensor, colours: Tensor) -> Layers:
    """The top of the head is the photo's own pixels, or else plain paint in their colours.

    Left to itself, a generator paints the same brown hair on everyone, with a weave in place of strands.
    """
    return layers._replace(
        warp_gain=layers.warp_gain + top * (1 - painted_shares - layers.warp_gain),
        crop_gain=layers.crop_gain * (1 - top),
        paint=layers.paint + top * (painted_shares * colours - layers.paint),
    )


def _moved(frame: Frame, warp: Tensor, mirrored: Tensor, flow: Tensor) -> Tensor:
    places = pixel_grid(frame.width_px, frame.height_px, warp.device) + frame.unit_px * flow.permute(0, 2, 3, 1)
    return sample(fill_hidden(warp, mirrored), places, "bicubic")


def _mixed(layers: Layers, moved: Tensor, crop: Tensor) -> PaintedPerson:
    return PaintedPerson(layers.warp_gain * moved + layers.crop_gain * crop + layers.paint, layers)
