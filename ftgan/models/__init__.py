"""FT-GAN's generators, the weights format, downloads and export."""
