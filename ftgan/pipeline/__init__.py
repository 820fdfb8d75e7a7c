"""From a photo to a front. `Frontalizer` runs the `stages`, and `people` says who is who among photos and frames."""
