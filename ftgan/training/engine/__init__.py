"""The one training loop, with its optimisers, checkpoints and record."""
