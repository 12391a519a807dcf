"""`uavmec sweep`: train and evaluate over a grid of settings and seeds."""

from pathlib import Path
from typing import Annotated

from typer import Option

from uav_agent.errors import InputError
from uavmec.experiment_options import Address, Device, Workers, open_runner
from uavmec.options import Force, Json, Overrides, ScenarioName, Seed
from uavmec.terminal import finish, table


def _repeatable(metavar: str, text: str) -> object:
    return Option(metavar=metavar, help=f"{text} Repeatable.", show_default=False)


def sweep(
    scenario: ScenarioName,
    out: Annotated[Path, Option(help="Folder for the results. Give it again to resume or extend.")],
    vary: Annotated[
        list[str] | None,
        _repeatable("KEY=A,B,C", "A scenario key, or tune.KEY. The first is the plot's x axis."),
    ] = None,
    algo: Annotated[list[str] | None, _repeatable("NAME", "Train this at each setting.")] = None,
    policy: Annotated[
        list[str] | None, _repeatable("NAME", "Evaluate this baseline or model at each setting.")
    ] = None,
    seeds: Annotated[int, Option(min=1, max=1000, help="Training seeds, counted from 0.")] = 3,
    steps: Annotated[int | None, Option(min=1, help="Of each training run.")] = None,
    seconds: Annotated[
        float | None, Option(min=0.1, max=1e7, help="Of each training run.", show_default="60")
    ] = None,
    episodes: Annotated[int, Option(min=1, max=1_000_000, help="Of each evaluation.")] = 256,
    seed: Seed = 0,
    metric: Annotated[list[str] | None, _repeatable("NAME", "For the plot and the table.")] = None,
    tune: Annotated[
        list[str] | None, _repeatable("KEY=VALUE", "A setting of the algorithm.")
    ] = None,
    overrides: Overrides = None,
    workers: Workers = None,
    address: Address = None,
    device: Device = "cpu",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train and evaluate over a grid of settings and seeds; get a plot, a LaTeX table and CSV."""
    from sim_bridge.experiments import sweep_files as files
    from sim_bridge.experiments.sweep import TUNE, Sweep, parse_axes, plan_jobs, run_jobs

    axes = parse_axes(vary or [])
    if not (algo or policy):
        raise InputError("name what to compare, such as: --algo gradient --policy centroid")
    if not algo and (steps or seconds or tune or any(key.startswith(TUNE) for key in axes)):
        raise InputError("a budget or a setting for training needs an --algo to train")
    if steps and seconds:
        raise InputError("give --seconds or --steps, not both")
    grid = Sweep(
        scenario=scenario,
        overrides=overrides or (),
        axes=axes,
        algos=algo or (),
        policies=policy or (),
        tune=tune or (),
        seeds=seeds,
        steps=steps,
        seconds=None if steps else seconds or 60,
        episodes=episodes,
        evaluation_seed=seed,
    )
    jobs = plan_jobs(grid, device)
    purpose = " --vary ".join([f"sweep {Path(scenario).name}", *axes])
    runs = run_jobs(jobs, open_runner(out, purpose, workers, address, device, force))
    rows, note = files.summarise(runs), files.describe(grid, runs, device)
    files.write_data(grid, runs, rows, out)
    metrics = files.choose_metrics(rows, metric or ())
    files.write_latex(grid, rows, metrics, note, out)
    files.write_plot(grid, rows, metrics, note, out)
    finish(
        {"out": out, "rows": [row.as_dict(axes) for row in rows]},
        table(
            [*axes, "method", *metrics],
            ([*r.setting, r.method, *(files.cell(r.figures, m) for m in metrics)] for r in rows),
        ),
        f"{note}\nIn {out}: plot.pdf (.svg, .png), table.tex, sweep.csv and runs.csv",
        as_json=as_json,
    )
