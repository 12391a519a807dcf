"""The manual's reference of scenario keys: `python -m sim_bridge.scenario.reference`."""

import inspect
from collections.abc import Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import FieldInfo

from sim_bridge.missions import missions as all_missions
from sim_bridge.scenario.as_read import STORED
from sim_bridge.scenario.building import default_of, describe_key
from sim_bridge.scenario.catalog import kinds

_NOT_KEYS = {key.rpartition(".")[2] for key in STORED}
_OPENING = """# Scenario keys

Every key that a [scenario](scenarios.md) can have. The defaults are those of a file that extends
no preset. Made by `python -m sim_bridge.scenario.reference > docs/scenario-keys.md`."""


def reference() -> str:
    sections = [_OPENING]
    scenarios = {name: mission.scenario for name, mission in all_missions().items()}
    for mission, scenario in scenarios.items():
        sections.append(_section(f'## `mission = "{mission}"`', scenario, scenario()))
    uses: dict[tuple[str, type[Struct], Struct], list[str]] = {}
    for mission, scenario in scenarios.items():
        for field in msgspec.structs.fields(scenario):
            if isinstance(default := default_of(field), Struct):
                uses.setdefault((field.name, field.type, default), []).append(mission)
    for (name, table, default), missions in uses.items():
        title = f"## `[{name}]`" + (
            "" if len(missions) == len(scenarios) else f", to {missions[0]}"
        )
        if not kinds(table):
            sections.append(_section(title, table, default))
            continue
        sections.append(title)
        for kind, part in kinds(table).items():
            chosen = type(default) is part
            heading = f'### `kind = "{kind}"`' + (" (the default)" if chosen else "")
            sections.append(_section(heading, part, default if chosen else part()))
    return "\n\n".join(sections) + "\n"


def _section(heading: str, table: type[Struct], defaults: Struct) -> str:
    summary = (inspect.getdoc(table) or "").split("\n\n")[0]
    rows = "\n".join(_rows(msgspec.structs.fields(table), defaults))
    head = "| Key | Default | Takes | Meaning |\n| --- | --- | --- | --- |"
    return "\n\n".join(filter(None, (heading, summary, rows and f"{head}\n{rows}")))


def _rows(fields: tuple[FieldInfo, ...], defaults: Struct) -> Iterator[str]:
    for field in fields:
        value = getattr(defaults, field.name)
        if not isinstance(value, Struct) and field.name not in _NOT_KEYS:
            text = f"{value:g}" if isinstance(value, float) else msgspec.json.encode(value).decode()
            default = "none" if value is None else f"`{text}`"
            yield f"| `{field.name}` | {default} | {' | '.join(describe_key(field.type))} |"


if __name__ == "__main__":
    print(reference(), end="")
