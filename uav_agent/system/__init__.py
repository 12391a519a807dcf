"""What the operating system is asked for: files, signals, and the user's own code."""
