"""Our model and counts files, and their versions."""
