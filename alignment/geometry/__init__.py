"""Boxes, frames, keypoint layouts, and reading pictures at given places."""
