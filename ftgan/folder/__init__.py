"""`ftgan frontalize`: a tree of photos to a tree of faces."""
