"""Training the quality network: spoilt faces, things that aren't faces, and the task."""
