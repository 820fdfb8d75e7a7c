"""What `--method` takes. The command line reads this, so it imports nothing heavy."""

from ftgan.pipeline.options import Method

ORIGINAL, REFINED, FUSED, MATCHER = "original", "refined", "fused", "matcher"
METHODS = (ORIGINAL, *(method.value for method in reversed(Method)), REFINED, FUSED, MATCHER)
"""From the least done to a photo to the most."""
