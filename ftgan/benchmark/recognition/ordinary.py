"""Making a studio probe look like an everyday photo."""

import io
import zlib

import numpy as np
import torch
from PIL import Image

from alignment.geometry.canvas import to_picture, to_tensor
from alignment.geometry.frames import CANVAS
from ftgan.pipeline.stages.locate.located import Located
from ftgan.training.faces.augment import clutter, uniform
from ftgan.training.faces.backdrop import find_backdrop

DESCRIPTION = (
    "The probes are made ordinary: a busy background, side light or a colour cast, up to 25° of roll, "
    "a face 80 px high, and JPEG quality 50."
)
FACE_HEIGHT_PX = 80
MOST_ROLL_DEGREES = 25
JPEG_QUALITY = 50


def make_ordinary(face: Located, name: str) -> Image.Image:
    """The face and its surroundings. The same `name` always gets the same changes."""
    canvas = face.canvas.cpu()
    points = CANVAS.from_source(face.keypoints[None], face.window)[0]
    backdrop = find_backdrop(np.array(to_picture(canvas[0])), points.numpy())
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(zlib.crc32(name.encode(errors="replace")))
        background = clutter(1, canvas.shape[2:], busy_share=1)[0]
        side_light = (torch.linspace(-1, 1, CANVAS.width_px) * torch.randn(()).sign()).exp()
        light = side_light if torch.rand(()) < 0.5 else uniform(-0.25, 0.25, 3, 1, 1).exp()
        roll = float(uniform(-MOST_ROLL_DEGREES, MOST_ROLL_DEGREES))
    head = to_picture(canvas[0] * light).rotate(roll, Image.Resampling.BICUBIC)
    behind = to_tensor(backdrop.rotate(roll, Image.Resampling.BICUBIC, fillcolor=255))
    picture = to_picture(torch.lerp(to_tensor(head), background, behind))
    side = round(float(face.window[0, 2] * CANVAS.span / face.rectangle[3]) * FACE_HEIGHT_PX)
    file = io.BytesIO()
    picture.resize((side, side), Image.Resampling.LANCZOS).save(file, "JPEG", quality=JPEG_QUALITY)
    return Image.open(file).convert("RGB")
