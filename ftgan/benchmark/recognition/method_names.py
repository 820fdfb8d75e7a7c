"""What `--method` takes. The command line reads this, so it imports nothing heavy."""

from ftgan.pipeline.options import Method

ORIGINAL, REFINED, MATCHER = "original", "refined", "matcher"
DEFAULT_METHODS = (ORIGINAL, *(method.value for method in reversed(Method)), MATCHER)
"""From the least done to a photo to the most."""
METHODS = (*DEFAULT_METHODS, REFINED)
