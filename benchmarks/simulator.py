"""`uavmec evaluate` as a cold command on all cores: its start-up, the making of traces and
the metrics are included. A slot is 0.1 s of one episode. Memory is that of the largest process.
"""

from measuring import cold, heading, row

SLOTS = 3000
CASES = [
    ("town", "centroid", 8, 4096),
    ("town", "general", 8, 2048),
    ("field", "centroid", 8, 4096),
    ("town", "centroid", 200, 80),
]

heading(
    "Scenario",
    "Policy",
    "Users",
    "Episodes",
    "Time",
    "Slots a second",
    "For each user and slot",
    "CPU time",
    "Memory",
)
for preset, policy, users, episodes in CASES:
    options = ["--policy", policy, "--episodes", episodes, "--set", f"users.count={users}"]
    run = cold("evaluate", preset, *options)
    rate = episodes * SLOTS / run.wall_s
    row(
        f"`{preset}`",
        f"`{policy}`",
        str(users),
        f"{episodes:,}",
        f"{run.wall_s:.1f} s",
        f"{round(rate, -3):,.0f}",
        f"{1e9 / rate / users:.0f} ns",
        f"{run.cpu_s:.1f} s",
        f"{run.peak_mb:.0f} MB",
    )
