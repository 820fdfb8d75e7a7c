"""What `--method` takes. The command line reads this, so it imports nothing heavy."""

from ftgan.pipeline.options import Method

ORIGINAL, MATCHER = "original", "matcher"
METHODS = (ORIGINAL, *(method.value for method in reversed(Method)), MATCHER)
"""From the least done to a photo to the most."""
