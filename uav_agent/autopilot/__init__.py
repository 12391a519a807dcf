"""The autopilot as the agent meets it: the link, its telemetry, and the checks before arming."""
