"""Figures 4 to 7: the tracks flown, with and without flight dynamics."""

import numpy as np

from sim_bridge.experiments.claims import Claim, Verdict
from sim_bridge.experiments.figures import Figure, Panel, Series
from sim_bridge.experiments.ppo_dc.jobs import Trajectory, scenario
from sim_bridge.experiments.ppo_dc.study import USER_COUNTS, Study
from sim_bridge.missions.serve.ppo_dc.physics import DelayedIntegrator

_COMPARED = {"PPO-DC": "ppo-dc", "without dynamics": "ideal"}
_ZOOM_S = 30, 50
_ROUNDING = 1.001


def figures(study: Study) -> list[Figure]:
    note = f"{study.note} Shown: the first episode, for the first seed."
    counts = [
        _map("drone", study.results[f"users {count}"][0].track, f"{count} users")
        for count in USER_COUNTS
    ]
    tracks = {label: study.results[name][0].track for label, name in _COMPARED.items()}
    both = [_map(label, track, label) for label, track in tracks.items()]
    return [
        Figure("figure-04", "Figure 4: tracks", counts, note, columns=2),
        Figure("figure-05", "Figure 5: tracks with and without dynamics", both, note),
        Figure("figure-06", "Figure 6: velocity east", _velocities(tracks, 0), note),
        Figure("figure-07", "Figure 7: velocity north", _velocities(tracks, 1), note),
    ]


def _map(label: str, track: Trajectory, title: str) -> Panel:
    series = [Series(label, *np.transpose(track.drone_m).tolist())]
    for when, users_m in zip(("start", "end"), track.users_m, strict=True):
        east_m, north_m = np.transpose(users_m).tolist()
        series.append(Series(f"users at the {when}", east_m, north_m, style="points"))
    return Panel("east (m)", "north (m)", series, title, "map")


def _velocities(tracks: dict[str, Trajectory], axis: int) -> list[Panel]:
    slot_s, whole, zoomed = scenario().slot_s, [], []
    for label, track in tracks.items():
        velocity_m_s = np.array(track.velocity_m_s)[:, axis]
        time_s = slot_s * np.arange(1, len(velocity_m_s) + 1)
        near = (time_s >= _ZOOM_S[0]) & (time_s <= _ZOOM_S[1])
        whole.append(Series(label, time_s.tolist(), velocity_m_s.tolist()))
        zoomed.append(Series(label, time_s[near].tolist(), velocity_m_s[near].tolist()))
    titles = "The episode", "From {} to {} s".format(*_ZOOM_S)
    return [
        Panel("time (s)", "velocity (m/s)", series, title)
        for series, title in zip((whole, zoomed), titles, strict=True)
    ]


def claims(study: Study) -> list[Claim]:
    preset = scenario()
    assert isinstance(preset.airframe, DelayedIntegrator)
    bound_m_s2, size_m = preset.airframe.max_acceleration_m_s2, preset.site.size_m

    def peak_m_s2(*names: str) -> float:
        velocities = np.array([r.track.velocity_m_s for name in names for r in study.results[name]])
        changes = np.diff(velocities, axis=1, prepend=0)
        return float(np.linalg.norm(changes, axis=-1).max() / preset.slot_s)

    names = [f"users {count}" for count in USER_COUNTS]
    positions_m = np.array([r.track.drone_m for name in names for r in study.results[name]])
    outside_m = np.abs(positions_m - positions_m.clip(0, size_m)).max()
    feasible = peak_m_s2(*names) <= bound_m_s2 * _ROUNDING and outside_m < 0.01 * size_m
    jumps = peak_m_s2("ppo-dc") <= bound_m_s2 * _ROUNDING < peak_m_s2("ideal")
    return [
        Claim(
            "figure-04",
            "Tracks are feasible with 4, 6, 8 and 10 users",
            f"at most {peak_m_s2(*names):.1f} m/s², and {outside_m:.1f} m outside the area. "
            "The model ensures this for any policy",
            Verdict.HOLDS if feasible else Verdict.FAILS,
        ),
        Claim(
            "figure-06",
            "Without dynamics the velocity jumps; with them it is smooth (Figures 5 to 7)",
            f"the greatest acceleration is {peak_m_s2('ideal'):.1f} m/s² without, "
            f"and {peak_m_s2('ppo-dc'):.1f} m/s² with",
            Verdict.HOLDS if jumps else Verdict.UNDECIDED,
        ),
    ]
