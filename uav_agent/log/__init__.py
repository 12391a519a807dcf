"""Flight logs, and the feed that carries their records to a station. See docs/logs.md."""

from uav_agent.log.mcap_file import merge_logs, read_log

__all__ = ["merge_logs", "read_log"]
