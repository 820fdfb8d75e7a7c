"""The keypoint networks: the bundled hourglass, FAN, and Hallac's three regressors; and the mask network."""
