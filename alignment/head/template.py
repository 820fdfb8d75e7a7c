"""The mean frontal face. Its mesh is triangulated once, and that triangulation serves every face."""

import torch

from alignment.geometry.layouts import COUNT, MIRRORED

# The keypoints of the middle and the right half, in eye-to-mouth units. The lips are parted, so that a shut mouth and
# a wide open one are about equally far from it.
_HALF = {
    8: (0, 1.34), 9: (0.31, 1.26), 10: (0.54, 1.13), 11: (0.71, 0.97), 12: (0.85, 0.74),
    13: (0.93, 0.46), 14: (0.99, 0.21), 15: (1.04, -0.05), 16: (1.07, -0.34),
    22: (0.21, -0.68), 23: (0.36, -0.72), 24: (0.53, -0.74), 25: (0.7, -0.71), 26: (0.84, -0.58),
    27: (0, -0.39), 28: (0, -0.21), 29: (0, -0.03), 30: (0, 0.13), 33: (0, 0.27), 34: (0.1, 0.25), 35: (0.17, 0.24),
    42: (0.25, -0.38), 43: (0.35, -0.46), 44: (0.59, -0.46), 45: (0.68, -0.4), 46: (0.59, -0.35), 47: (0.36, -0.35),
    51: (0, 0.46), 52: (0.08, 0.46), 53: (0.25, 0.49), 54: (0.44, 0.57), 55: (0.31, 0.7), 56: (0.16, 0.79),
    57: (0, 0.81), 62: (0, 0.54), 63: (0.19, 0.54), 64: (0.39, 0.57), 65: (0.2, 0.65), 66: (0, 0.69),
}  # fmt: skip

MEAN_FRONT = torch.tensor(
    [_HALF[i] if i in _HALF else (-_HALF[MIRRORED[i]][0], _HALF[MIRRORED[i]][1]) for i in range(COUNT)]
)
"""(68, 2)."""
