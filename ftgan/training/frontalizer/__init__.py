"""Training FT-GAN: its pairs, losses, discriminators and presets."""
