"""Lists of pairs in folds: LFW's, YouTube Faces' and CFP's."""
