"""What each command does with folders and files."""
