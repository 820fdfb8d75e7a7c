"""The faces that training reads: choosing, cropping, labelling and augmenting them."""
