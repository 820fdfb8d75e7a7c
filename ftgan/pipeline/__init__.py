"""The stages from a photo to a front: locate, warp and paint. `Frontalizer` runs all three."""
