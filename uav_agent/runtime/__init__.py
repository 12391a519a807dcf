"""The agent as a running process: its start-up and its loop."""
