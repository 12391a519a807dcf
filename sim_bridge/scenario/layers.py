"""Scenario files and `--set` overrides, merged into one flat set of keys."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ftfy import guess_bytes

from sim_bridge.missions import preset_files
from sim_bridge.missions.scenario import FORMAT_VERSION
from sim_bridge.physics.aircraft import POWER_KEYS
from uav_agent.errors import InputError, unknown

MAX_FILE_BYTES = 100_000
SITE_FILES = ("site.area", "site.buildings", "users.table")
AS_READ = "as_read"  # in a file that we wrote: the file beside it, which stands in for those
_MAX_EXTENDED = 32
_NAMES = ("kind", "default_policy", "mission")  # keys whose value is a name, or a file in its place


class Setting(NamedTuple):
    value: Any
    origin: str  # the file and line, or the option, for messages


Settings = dict[str, Setting]  # by dotted key


def is_own(name: str) -> bool:
    """Whether `name` has the form `file.py:name`."""
    return name.rpartition(":")[0].endswith(".py")


def is_path(key: str, value: object) -> bool:
    """Whether this value of this key names a file or a folder."""
    if not (isinstance(value, str) and value):
        return False
    is_file = is_own(value) or value.lower().endswith(".onnx")
    named = key.rpartition(".")[2] in _NAMES and is_file
    return named or key in ("users.tracks", AS_READ, *SITE_FILES)


def preset_names() -> list[str]:
    return sorted(preset_files())


def locate(name: str, folder: Path = Path()) -> Path:
    """The file of a preset, or the file `name` as seen from `folder`."""
    if name.lower() in preset_names():
        return preset_files()[name.lower()]
    path = folder / _from_home(name)
    if path.is_file():
        return path
    if path.suffix or "/" in name:
        raise InputError(f"{path}: no such scenario file")
    raise unknown("preset", name, preset_names())


def read_layers(path: Path, within: tuple[Path, ...] = ()) -> list[Settings]:
    """The settings of each file that `path` extends, then its own."""
    if path.resolve() in within:
        raise InputError(f"{path} extends itself")
    own = _read_file(path)
    check_version(own.pop("format_version", None))
    bases, origin = own.pop("extends", Setting([], ""))
    layers: list[Settings] = []
    for base in bases if isinstance(bases, list) else [bases]:
        try:
            found = locate(str(base), path.parent)
        except InputError as error:
            raise InputError(f"{origin}: extends: {error}") from None
        if len(layers) + len(within) >= _MAX_EXTENDED:
            raise InputError(f"{origin}: a scenario may extend at most {_MAX_EXTENDED} files")
        layers += read_layers(found, (*within, path.resolve()))
    return [*layers, {key: _anchored(key, setting, path.parent) for key, setting in own.items()}]


def check_version(version: Setting | None) -> None:
    if version is not None and version.value != FORMAT_VERSION:
        raise InputError(
            f"{version.origin}: format_version is {version.value!r}; "
            f"this release reads {FORMAT_VERSION}"
        )


def parse_overrides(overrides: list[str], origin: str) -> Settings:
    """`KEY=VALUE` pairs. A value is TOML, or else plain text."""
    settings: Settings = {}
    for override in overrides:
        key, equals, text = (piece.strip() for piece in override.partition("="))
        if not (equals and key):
            raise InputError(f"{origin} {override}: write it as KEY=VALUE")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError, RecursionError:
            value = float(text) if re.fullmatch(r"-?(\.\d+|\d+\.)", text) else text
        for name, leaf in flatten({key: value}):
            settings[name] = _anchored(name, Setting(leaf, f"{origin} {override}"), Path())
    return settings


def merge(layers: list[Settings]) -> Settings:
    """Later layers win. One that chooses another kind of part starts that table afresh."""
    merged: Settings = {}
    for layer in layers:
        for key, setting in layer.items():
            table, _, leaf = key.rpartition(".")
            if leaf == "kind" and key in merged and merged[key].value != setting.value:
                merged = {k: v for k, v in merged.items() if not k.startswith(f"{table}.")}
        if given := [layer[k] for name in POWER_KEYS if (k := f"quadrotor.{name}") in layer]:
            merged["quadrotor.described"] = given[0]._replace(value=True)
        merged |= layer
    return merged


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        name = prefix + key.strip().lower().replace("-", "_")
        if isinstance(value, dict):
            yield from flatten(value, f"{name}.")
        else:
            yield name, value


def _read_file(path: Path) -> Settings:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is too large for a scenario (over {MAX_FILE_BYTES:,} bytes)")
    try:
        text = guess_bytes(path.read_bytes())[0].removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{path} is not text; save it in UTF-8") from None
    text = re.sub(r"\r\n?", "\n", text).replace("\xa0", " ")  # as pasted from a web page
    try:
        leaves = list(flatten(tomllib.loads(text)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}{_hint(text, str(error))}") from None
    lines = _line_numbers(text)
    settings: Settings = {}
    for key, value in leaves:
        origin = f"{path}, line {lines[key]}" if key in lines else str(path)
        if key in settings:
            raise InputError(f"{origin}: {key} is given twice")
        settings[key] = Setting(value, origin)
    if not settings:
        raise InputError(f'{path} is empty; start it with: extends = "field"')
    return settings


def _hint(text: str, message: str) -> str:
    """The usual cause of a syntax error on the line that `message` names."""
    number = re.search(r"line (\d+)", message)
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    causes = {
        r"=\s*-?\d+,\d": "write decimals with a point",
        "[\u201c\u201d\u2018\u2019]": "use straight quotes",
        r"\\": "write a Windows path in single quotes",
        r"=\s*[A-Za-z]": "put text in quotes, and write true and false in lower case",
        r"=\s*[-\d.]+\s*[A-Za-z]": "leave the unit out: the key's name gives it",
    }
    return next((f"; {cure}" for sign, cure in causes.items() if re.search(sign, line)), "")


def _line_numbers(text: str) -> dict[str, int]:
    """Where each plainly written key is, since tomllib does not say."""
    numbers, table = {}, ""
    for number, line in enumerate(text.lower().split("\n"), 1):
        if header := re.match(r"\s*\[\s*([\w.-]+)\s*\]", line):
            table = f"{header[1]}."
        elif entry := re.match(r"\s*([\w.-]+)\s*=", line):
            numbers[(table + entry[1]).replace("-", "_")] = number
    return numbers


def _from_home(path: str) -> Path:
    return Path(path).expanduser() if path.startswith("~/") else Path(path)


def _anchored(key: str, setting: Setting, folder: Path) -> Setting:
    """Paths start from the folder of the file that gives them; names have no letter case."""
    value, leaf = setting.value, key.rpartition(".")[2]
    if not isinstance(value, str) or not value:
        return setting
    if is_path(key, value):
        return setting._replace(value=str(folder / _from_home(value)))
    return setting._replace(value=value.lower()) if leaf in _NAMES else setting
