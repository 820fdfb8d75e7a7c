"""Finding a studio's plain backdrop, so that training can put something busier there."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

from alignment.geometry.canvas import PADDING_RGB


def find_backdrop(canvas: np.ndarray, keypoints: np.ndarray) -> Image.Image:
    """A grey picture, white on the backdrop and the padding of a uint8 canvas (h, w, 3) with keypoints (68, 2)."""
    padding = ndimage.binary_opening((canvas == PADDING_RGB).all(2), iterations=2)
    smooth = ndimage.gaussian_filter(canvas.astype(np.float32), (1, 1, 0))
    # Beside the head and above the shoulders, most of the picture is backdrop.
    height, width = padding.shape
    beside = ~padding
    beside[height * 3 // 5 :] = False
    beside[:, width // 4 : -width // 4] = False
    beside &= np.hypot(*np.gradient(smooth.mean(2))) < 1
    if not beside.any():
        return Image.fromarray(padding.astype(np.uint8) * 255)
    # Hair may fill much of that, but a backdrop is flatter and brighter.
    brighter = smooth[beside].sum(1) >= np.quantile(smooth[beside].sum(1), 0.7)
    difference = smooth - np.median(smooth[beside][brighter], axis=0)
    plain = (np.abs(difference.mean(2)) < 38) & (np.ptp(difference, axis=2) < 13)

    # Keypoints can lie a little outside a profile, so only the middle of their hull is surely face.
    inner = keypoints.mean(0) + 0.8 * (keypoints - keypoints.mean(0))
    face = Image.new("1", (width, height))
    ImageDraw.Draw(face).polygon(inner[ConvexHull(inner).vertices].ravel().tolist(), fill=1)
    plain = ndimage.binary_opening(
        (plain | ndimage.binary_dilation(padding, iterations=3)) & ~np.array(face), iterations=2
    )

    backdrop = ndimage.binary_dilation(ndimage.binary_propagation(beside & plain, mask=plain), iterations=2) | padding
    return Image.fromarray((ndimage.gaussian_filter(backdrop.astype(np.float32), 0.8) * 255).round().astype(np.uint8))
