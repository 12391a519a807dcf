"""Runs the commands of the README and the manual, each page in an empty folder.

Blocks that need PX4 run with `--px4`. Those that need hardware or a cluster are only parsed.
"""

import fcntl
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer

from sim_bridge.live.px4 import find_px4
from uavmec.cli import build

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("trained_models/*.md")]
BLOCK = re.compile(r"(?:<!-- needs: ([^>]+) -->\n)?^```(\w+)\n(.*?)^```", re.M | re.S)
# Added to each command of that name, to cut its budget down. The last of two options wins.
SMALLER = {
    "train": "--steps 1 --no-compare",
    "evaluate": "--set duration_s=3",
    "sweep": "--seeds 1 --episodes 2 --set duration_s=3",
    "autopilot": "--speed {speed}",
    "agent": "--seconds 2",
    "fly": "--seconds 2 --speed {speed}",
}


def commands(text):
    return re.findall(r"^uavmec .*", text.replace("\\\n", " "), re.M)


def smaller(line, speed):
    if line.startswith("python examples/train_sb3.py"):
        return f"{line} --steps 1"
    if not line.startswith("uavmec "):
        return line
    line, name = line.partition(" #")[0], line.split()[1]
    if name in ("train", "sweep"):
        line = re.sub(r"--seconds \S+", "--steps 1", line)
    if name == "reproduce":  # tests/sim_bridge/experiments runs both papers to the end
        return f"{line} --help"
    return line if "--pattern" in line else f"{line} {SMALLER.get(name, '').format(speed=speed)}"


def run_in_order(text, speed, **where):
    script = "\n".join(smaller(line, speed) for line in text.replace("\\\n", " ").splitlines())
    done = subprocess.run(["sh", "-exc", script], capture_output=True, text=True, **where)
    assert done.returncode == 0, done.stderr[-3000:]


def run_side_by_side(text, speed, **where):
    """A flight runs to its end; whatever else is left then, or has started, is interrupted."""
    with ExitStack() as stack:
        lock = stack.enter_context(Path(tempfile.gettempdir(), "uavmec-ports.lock").open("w"))
        fcntl.flock(lock, fcntl.LOCK_EX)  # these blocks use the default ports
        started = {}
        for line in commands(text):
            words = shlex.split(smaller(line, speed))
            process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True, **where)
            started[line] = stack.enter_context(process)
            stack.callback(process.kill)
        for line, process in started.items():
            if line.split()[1] in ("fly", "agent"):
                assert (process.stderr.read(), process.wait())[1] == 0, line
            elif line.split()[1] == "preflight":
                assert (process.stderr.read(), process.wait())[1] in (0, 1), line
        for line, process in started.items():
            said = process.stderr.readline()
            process.send_signal(signal.SIGINT)
            said += process.stderr.read()
            assert process.wait() != 2, (line, said)
            assert "Traceback" not in said, (line, said)


def needs_of(page):
    """Of each block of commands that a test can run."""
    blocks = BLOCK.findall(page.read_text())
    found = [needs for needs, kind, text in blocks if kind == "sh" and commands(text)]
    return [needs for needs in found if needs not in ("hardware", "cluster")]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("page", list(filter(needs_of, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, tmp_path, pytestconfig):
    px4 = pytestconfig.getoption("--px4")
    possible = [needs for needs in needs_of(page) if px4 or "px4" not in needs]
    if not possible:
        pytest.skip("needs --px4")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name in ("dawn.wav", "dusk.wav"):  # the user's own files in devices.md
        (tmp_path / name).write_text("a recording")
    programs = [Path(sys.executable), *([find_px4(Path(px4))] if px4 else [])]
    path = os.pathsep.join([*(str(program.parent) for program in programs), os.environ["PATH"]])
    where = {"cwd": tmp_path, "env": os.environ | {"PATH": path}}
    for needs, kind, text in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (\w+\.(toml|py))\n", text):
            (tmp_path / named[1]).write_text(text)
        elif kind == "sh" and needs in possible and commands(text):
            run = run_side_by_side if "several terminals" in needs else run_in_order
            run(text, 2 if "px4" in needs else 20, **where)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    text, known = page.read_text(), typer.main.get_command(build()).commands
    for line in commands("".join(t for _, kind, t in BLOCK.findall(text) if kind == "sh")):
        _, name, *words = shlex.split(line, comments=True)
        known[name].make_context(name, words)
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], anchor
