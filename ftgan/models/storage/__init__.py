"""Where weights come from: ftgan's own file format, and downloads."""
