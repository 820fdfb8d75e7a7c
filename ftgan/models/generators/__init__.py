"""FT-GAN's generators. `generator.py` is the interface to all three designs."""
