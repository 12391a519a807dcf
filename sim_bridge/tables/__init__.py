"""The one reader of users' tables, and the one writer of CSV."""

from sim_bridge.tables.reader import read_table
from sim_bridge.tables.writer import write_csv

__all__ = ["read_table", "write_csv"]
