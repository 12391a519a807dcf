"""The processes of a flight: which there are, and how they are started and stopped."""
