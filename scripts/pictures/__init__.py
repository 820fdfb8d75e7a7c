"""The composite faces, the manual's pictures, and those that the tests hold the models to."""
