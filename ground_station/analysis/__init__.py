"""After a flight: its figures in words, its report, its CSV tables, and replay."""
