"""`general` on random sites that it has never met, beside the best of `hover`, `centroid`,
`pursuit` and `lookout` on each, on the same episodes. The sites are drawn as in training, from
another seed, with every range 13% wider about its middle (in its logarithm, for a scale).
Load is all demand over the link's rate at 100 m and 45°.
"""

import argparse
import statistics

import numpy as np
from measuring import heading, row

from sim_bridge.evaluation import evaluate, usable_cores
from sim_bridge.missions import find_mission
from sim_bridge.missions.serve.conditions import conditions
from sim_bridge.missions.serve.random_sites import random_site
from sim_bridge.policies import load_policy

SPREAD = 1.3


def measure(scenario, model, seed, episodes):
    """The best rule, its cost, and the model's over that."""
    rules = find_mission("serve").rules
    policies = {name: load_policy(name, scenario).policy for name in (model, *rules)}
    found = evaluate(scenario, policies, seed, episodes, usable_cores())
    best = min(rules, key=lambda name: found[name]["cost"].value)
    return best, found[best]["cost"].value, found[model]["cost"].over(found[best]["cost"])


def described(scenario):
    met, site, channel = conditions(scenario), scenario.site, scenario.channel
    traits = {
        "town": scenario.has_buildings,
        "boundary": site.map.boundary_m,
        "fixed devices": scenario.users.fixed,
        "shadowing": channel.shadowing_db,
        "fading": channel.fading,
        "faulty reports": not scenario.reports.perfect,
        f"slots of {scenario.slot_s:g} s": scenario.slot_s != 0.1,
    }
    return (
        f"{site.size_m:,.0f} m",
        str(scenario.users.count),
        " to ".join(dict.fromkeys(f"{m:.0f}" for m in site.service_heights_m)) + " m",
        f"{channel.bandwidth_mhz:.2g} MHz",
        f"{met['load']:.2f}",
        ", ".join(name for name, has in traits.items() if has),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="general")
    parser.add_argument("--sites", type=int, default=40)
    parser.add_argument("--episodes", type=int, default=32)
    parser.add_argument("--seed", type=int, default=90_212)
    parser.add_argument("--all", action="store_true", help="list every site, not the worst five")
    options = parser.parse_args()
    results = []
    for number in range(options.sites):
        scenario = random_site(np.random.default_rng([options.seed, number, 1]), SPREAD)
        results.append(
            (scenario, *measure(scenario, options.model, options.seed, options.episodes))
        )
    results.sort(key=lambda result: -result[-1].value)
    ratios = [ratio.value for *_, ratio in results]
    heading("Sites", "Episodes on each", "Geometric mean of the ratio", "Least", "Greatest", "Lost")
    figures = (f"{r:.3f}" for r in (statistics.geometric_mean(ratios), ratios[-1], ratios[0]))
    row(str(len(ratios)), str(options.episodes), *figures, str(sum(r > 1 for r in ratios)))
    print("\nThe sites where it gains least:\n")
    heading("Size", "Users", "Height", "Band", "Load", "With", "Best rule", "Its cost", "Ratio")
    for scenario, best, cost, ratio in results if options.all else results[:5]:
        row(*described(scenario), f"`{best}`", f"{cost:.3g}", str(ratio))


if __name__ == "__main__":
    main()
