"""The ImageNet networks that the other networks start from."""
