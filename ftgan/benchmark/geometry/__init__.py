"""The box aligner and the keypoint networks, against labels."""
