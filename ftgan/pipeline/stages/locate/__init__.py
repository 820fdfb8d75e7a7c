"""The first stage, from photos to the geometry of their faces: detector, box aligner, keypoints, 3D fit, quality."""
