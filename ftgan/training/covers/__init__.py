"""Training the cover network: things to put in front of faces, and the task."""
