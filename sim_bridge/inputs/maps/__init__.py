"""A user's own site: its boundary, zones and home, its buildings, and its fixed devices."""
