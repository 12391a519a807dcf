"""Run the benchmarks, and write what they print into docs/performance.md.

With names, only those sections are measured again. `--` passes the rest to the one benchmark named.
"""

import ast
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs/performance.md"
SECTIONS = {
    "policy": "The shipped policy",
    "sites": "Sites that it has never met",
    "training": "Training time",
    "peers": "Beside other trainers",
    "simulator": "Simulator",
    "environments": "Gymnasium",
    "agent": "The agent's tick",
    "power": "Power",
    "offloading": "Real tasks",
    "maps": "A city's buildings",
    "rates": "Correcting link rates",
    "commands": "Every command, cold",
}


def measure(name, options):
    script = HERE / f"{name}.py"
    method = ast.get_docstring(ast.parse(script.read_text()))
    run = subprocess.run([sys.executable, script, *options], stdout=subprocess.PIPE, text=True)
    if run.returncode:
        sys.exit(f"{script.name} failed; the page keeps its last figures")
    print(run.stdout, end="")
    command = " ".join(["python", f"benchmarks/{name}.py", *options])
    return f"## {SECTIONS[name]}\n\n{method}\n\n`{command}`\n\n{run.stdout.strip()}\n"


def main():
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    names, options = words[:split] or list(SECTIONS), words[split + 1 :]
    if not set(names) <= set(SECTIONS):
        sys.exit(f"{__doc__}\nNames: {', '.join(SECTIONS)}")
    for name in names:
        section = measure(name, options)
        opening, *parts = re.split(r"\n(?=## )", PAGE.read_text())
        by_title = {part.splitlines()[0].removeprefix("## "): part for part in [*parts, section]}
        kept = [by_title[title] for title in SECTIONS.values() if title in by_title]
        PAGE.write_text("\n".join([opening, *kept]))


if __name__ == "__main__":
    main()
