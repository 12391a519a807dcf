"""Runs the example notebook in a real kernel, on made-up tracks and a small budget."""

import json
import zipfile
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from tests.support import uavmec_json

NOTEBOOK = Path(__file__).parents[1] / "examples/walks.ipynb"
SMALLER = "STEPS, EPISODES, FLIGHT_S, OUT = 1, 2, 3, Path('out')"
FIGURES = "import json; print(json.dumps([evaluation.to_dict(), flight.to_dict()]))"


def write_walks(path):
    steps_m = np.random.default_rng(0).normal(0, 5, (4, 60, 2))
    with zipfile.ZipFile(path, "w") as archive:
        for number, walk_m in enumerate(steps_m.cumsum(axis=1)):
            rows = (f"{5 * row},{x:.1f},{y:.1f}" for row, (x, y) in enumerate(walk_m))
            archive.writestr(f"{number}.csv", "\n".join(["time_s,x_m,y_m", *rows]))


def test_it_runs_with_no_shell_command_and_gives_the_commands_figures(tmp_path):
    write_walks(tmp_path / "trajectories.zip")
    notebook = nbformat.read(NOTEBOOK, 4)
    for cell in notebook.cells:
        assert not any(line.startswith(("!", "%")) for line in cell.source.splitlines())
        if "parameters" in cell.metadata.get("tags", []):
            cell.source += f"\n{SMALLER}"
    notebook.cells.append(nbformat.v4.new_code_cell(FIGURES))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.data for output in outputs if "data" in output]
    assert sum("image/png" in data for data in shown) == 1
    assert "<iframe" in shown[-1]["text/html"]
    evaluation, flight = json.loads(outputs[-1].text)
    words = "--policy=out/walks.onnx", "--policy=centroid", "--episodes=2", "--seed=1"
    tracks = "--set=users.tracks=trajectories.zip"
    command = uavmec_json("evaluate", "field", tracks, *words, cwd=tmp_path)
    assert evaluation["paired"]["trained"] == command["paired"]["out/walks.onnx"]
    assert [flight] == uavmec_json("report", "out/flight.mcap", "--force", cwd=tmp_path)["flights"]
    assert flight["flown"]["delay_s"] == pytest.approx(flight["predicted"]["delay_s"], rel=0.1)
