"""Reading the recognisers' files, as their makers publish them."""
