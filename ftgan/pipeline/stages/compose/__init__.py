"""The last stage: the new face is put on the photo's own neck, body and hair."""
