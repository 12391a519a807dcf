"""The serving mission: the drone carries the server, and serves one user in each slot."""

from sim_bridge.missions.serve.dynamics import observe, start, step

__all__ = ["observe", "start", "step"]
