"""Pixels in, geometry out: detector, box aligner, keypoints, 3D face and warp.

Pictures are float RGB tensors in 0..1, shaped (batch, 3, height, width). Points are (x, y) in
pixels, with the centre of the top-left pixel at (0, 0).
"""
