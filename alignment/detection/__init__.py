"""Finding faces: MTCNN, then Duffner and Garcia's CNN box aligner."""
