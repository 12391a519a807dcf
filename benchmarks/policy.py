"""The shipped model `general` and the rules, on the same episodes, with 95% intervals. Lower is
better. The seed was used neither in training nor to choose a model. The first two tables have 4,096
episodes. The last has 256, and sets `general` beside the best of the four rules in each row. The
tracks are the GPS-ordered Activity Labels set of delivery agents on foot and driving (Eftelioglu,
Wolff, Nimmagadda, Kumar and Roy Chowdhury, 2022; CC-BY-4.0).
"""

import argparse

from measuring import heading, row

from sim_bridge.evaluation import evaluate, usable_cores
from sim_bridge.missions import find_mission
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario

SEED = 90_210
METRICS = "cost", "delay_s", "worst_user_delay_s", "drop_fraction", "power_w"
RULES = find_mission("serve").rules
CHANGES_TO_FIELD = {
    "altitude 90 m": ["site.altitude_m=90"],
    "altitude 120 m": ["site.altitude_m=120"],
    "a link of 20 MHz": ["channel.bandwidth_mhz=20"],
    "buffers of 5 Mbit": ["computing.buffer_mbit=5"],
}


def measure(scenario, names, episodes):
    policies = {name: load_policy(name, scenario).policy for name in names}
    return evaluate(scenario, policies, SEED, episodes, usable_cores())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="general")
    parser.add_argument("--episodes", type=int, default=4096)
    parser.add_argument("--tracks", help="a folder or zip of GPS tracks, for one more row")
    options = parser.parse_args()

    for preset, reference, others in [
        ("town", "lookout", ["centroid", "hover"]),
        ("field", "centroid", ["field"]),
    ]:
        names = options.model, *dict.fromkeys([reference, *others])
        found = measure(load_scenario(preset), names, options.episodes)
        heading(f"On `{preset}`", *(f"`{key}`" for key in METRICS), f"Cost over `{reference}`'s")
        for name, figures in found.items():
            ratio = figures["cost"].over(found[reference]["cost"])
            cells = (f"{figures[key].value:.4g}" for key in METRICS)
            row(f"`{name}`", *cells, "1" if name == reference else str(ratio))
        print()

    heading("Change to `field`", "Best rule", "Its cost", "`general`'s over that")
    tracks = {"recorded GPS tracks": [f"users.tracks={options.tracks}"]} if options.tracks else {}
    for change, overrides in (CHANGES_TO_FIELD | tracks).items():
        scenario = load_scenario("field", overrides)
        found = measure(scenario, [options.model, *RULES], options.episodes // 16)
        costs = {name: figures["cost"] for name, figures in found.items()}
        best = min(RULES, key=lambda name: costs[name].value)
        ratio = costs[options.model].over(costs[best])
        row(change, f"`{best}`", f"{costs[best].value:.3g}", str(ratio))


if __name__ == "__main__":
    main()
