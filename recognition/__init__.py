"""Faces in, scores out: recognisers and metrics. Pictures are RGB PIL images."""
