"""Recipes that rebuild the bundled files and the figures in the docs."""
