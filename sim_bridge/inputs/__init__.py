"""Users' own data, read from their files."""
