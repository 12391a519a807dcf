"""Fits the power curve and the channel: models with no memory, from scattered samples."""

from collections.abc import Callable, Collection

import numpy as np

from ground_station.calibration.recording import Floats
from ground_station.calibration.search import P, ParameterSearch, softened
from sim_bridge.physics.channel import Channel
from sim_bridge.physics.power import Power

LEAST_POWER_SAMPLES = 100
LEAST_THROUGHPUT_SAMPLES = 20

# Keys that only multiply or add to a fitted one, or that one flight cannot show.
_POWER_HELD = ["tip_speed_m_s", "air_density_kg_m3", "solidity", "disc_area_m2"]
_CHANNEL_HELD = ["carrier_ghz", "noise_dbm", "los_loss_db", "los_a", "los_b"]


def power_w(power: Power, speed_m_s: Floats) -> Floats:
    velocity_m_s = np.column_stack([speed_m_s, np.zeros_like(speed_m_s)])
    return np.asarray(power.power_w(velocity_m_s, velocity_m_s, 1.0))


def fit_power(start: Power, samples: Floats) -> Power:
    """Plain least squares: the peaks of manoeuvres are energy that the mean must include."""
    speed_m_s, measured_w = samples.T
    typical_w = measured_w.mean()
    return _fit(
        start, _POWER_HELD, lambda part: (power_w(part, speed_m_s) - measured_w) / typical_w
    )


def fit_channel(start: Channel, samples: Floats) -> Channel:
    distance_m, height_m, measured = samples.T
    typical = measured.mean()

    def errors(part: Channel) -> Floats:
        return softened((part.rate_mbit_s(distance_m, height_m) - measured) / typical, 0.5)

    return _fit(start, _CHANNEL_HELD, errors)


def _fit(start: P, held: Collection[str], errors: Callable[[P], Floats]) -> P:
    search = ParameterSearch(start, held)
    return search.rounded(search.refine(start, errors, tolerance=1e-6))
