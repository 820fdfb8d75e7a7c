"""`ftgan serve`: a local page, and the same functions over HTTP."""
