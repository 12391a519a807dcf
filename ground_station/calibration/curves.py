"""Fits the channel: a model with no memory, from scattered samples."""

from ground_station.calibration.recording import Floats
from ground_station.calibration.search import ParameterSearch, softened
from sim_bridge.physics.channel import Channel

LEAST_THROUGHPUT_SAMPLES = 20
# Keys that only multiply or add to a fitted one, or that one flight cannot show.
_CHANNEL_HELD = ["carrier_ghz", "noise_dbm", "los_loss_db", "los_a", "los_b"]
_CHANNEL_HELD += ["shadowing_db", "shadowing_s", "rician_k_db"]  # the expected rate has none


def fit_channel(start: Channel, samples: Floats) -> Channel:
    distance_m, height_m, measured = samples.T
    typical = measured.mean()

    def errors(part: Channel) -> Floats:
        return softened((part.rate_mbit_s(distance_m, height_m) - measured) / typical, 0.5)

    search = ParameterSearch(start, _CHANNEL_HELD)
    return search.rounded(search.refine(start, errors, tolerance=1e-6))
