"""From flat settings to typed tables, with a message for each way in which a key can be wrong."""

import contextlib
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, inspect

from sim_bridge.missions.scenario import Scenario
from sim_bridge.physics.part import Part
from sim_bridge.scenario.as_read import is_stored
from sim_bridge.scenario.catalog import kinds
from sim_bridge.scenario.layers import Setting, Settings, is_own
from uav_agent.errors import InputError, unknown
from uav_agent.system.plugins import load_plugin

# For a key's unit, the other units that people give, and what one of each is worth.
_SLIPS = {
    "_mhz": {"Hz": 1e-6, "kHz": 1e-3},
    "_ghz": {"MHz": 1e-3, "Hz": 1e-9},
    "_mbit": {"bits": 1e-6},
    "_mbit_s": {"bit/s": 1e-6},
    "slot_s": {"milliseconds": 1e-3},
    "_fraction": {"per cent": 1e-2},
    "size_m": {"kilometres": 1e3},
}


class KeyInfo(NamedTuple):
    expected: str
    description: str


def describe_key(annotation: Any) -> KeyInfo:
    """What a key takes and means, from its annotation."""
    info, description = inspect.type_info(annotation), ""
    while isinstance(info, inspect.Metadata | inspect.UnionType):
        if isinstance(info, inspect.Metadata):
            description = description or (info.extra_json_schema or {}).get("description", "")
            info = info.type
        else:
            info = info.types[0]
    if isinstance(info, inspect.IntType | inspect.FloatType):
        noun = "a whole number" if isinstance(info, inspect.IntType) else "a number"
        least = info.ge if info.gt is None else info.gt
        bounded = least is not None and info.le is not None
        return KeyInfo(f"{noun} from {least:g} to {info.le:g}" if bounded else noun, description)
    if isinstance(info, inspect.LiteralType):
        return KeyInfo(" or ".join(map(str, info.values)), description)
    if isinstance(info, inspect.StrType) and info.max_length:
        return KeyInfo(f"text of {info.min_length} to {info.max_length} characters", description)
    nouns = {inspect.BoolType: "true or false", inspect.StrType: "text"}
    return KeyInfo(nouns.get(type(info), "a list"), description)


def build[T: Struct](table: type[T], settings: Settings, prefix: str = "") -> T:
    """The struct `table` from the settings whose keys start with `prefix`."""
    own = {key: setting for key, setting in settings.items() if key.startswith(prefix)}
    fields = {field.name: field for field in msgspec.structs.fields(table)}
    values = {}
    for key, setting in own.items():
        name, dot, _ = key.removeprefix(prefix).partition(".")
        if name not in fields or bool(dot) != _is_table(fields[name].type):
            raise _unknown_key(table, key, prefix, setting)
        if not dot:
            values[name] = _convert(key, setting, fields[name].type)
        elif name not in values:
            values[name] = _build_table(fields[name], own, f"{prefix}{name}.")
    try:
        return table(**values)
    except (ValueError, TypeError) as error:
        origin = f"{list(own.values())[-1].origin}: " if own else ""
        raise InputError(f"{origin}{prefix.rstrip('.') or 'settings'}: {error}") from None


def default_of(field: msgspec.structs.FieldInfo) -> Any:
    return field.default_factory() if callable(field.default_factory) else field.default


def _is_table(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Struct)


def _build_table(field: msgspec.structs.FieldInfo, settings: Settings, prefix: str) -> Struct:
    settings = dict(settings)
    default = default_of(field)
    table = type(default) if isinstance(default, Struct) else field.type
    if kinds(field.type) and (kind := settings.pop(f"{prefix}kind", None)):
        try:
            table = _choose(field.type, str(kind.value))
        except InputError as error:
            raise InputError(f"{kind.origin}: {error}") from None
    built: Struct = build(table, settings, prefix)
    return built


def _choose(base: type[Part], kind: str) -> type[Struct]:
    if not is_own(kind):
        if kind not in kinds(base):
            raise unknown(f"kind of {base.__name__.lower()}", kind, kinds(base))
        return kinds(base)[kind]
    part = load_plugin(kind)
    if not (isinstance(part, type) and issubclass(part, base)):
        raise InputError(f"{kind} must be a subclass of {base.__module__}.{base.__name__}")
    return msgspec.defstruct(part.__name__, [], bases=(part,), tag=kind, frozen=True)


def _convert(key: str, setting: Setting, annotation: Any) -> Any:
    try:
        return msgspec.convert(setting.value, annotation, strict=False)
    except msgspec.ValidationError:
        message = f"{key} must be {describe_key(annotation).expected}, not {setting.value!r:.60}"
        raise InputError(
            f"{setting.origin}: {message}{_slip(key, setting.value, annotation)}"
        ) from None


def _slip(key: str, value: Any, annotation: Any) -> str:
    if key.endswith("latitude_deg") and isinstance(value, float | int) and abs(value) <= 180:
        return "; are latitude and longitude swapped?"
    for unit, worth in next((v for k, v in _SLIPS.items() if key.endswith(k)), {}).items():
        with contextlib.suppress(msgspec.ValidationError, TypeError, OverflowError):
            return f"; if that is in {unit}, write {msgspec.convert(value * worth, annotation):g}"
    return ""


def _unknown_key(table: type[Struct], key: str, prefix: str, setting: Setting) -> InputError:
    known = [name for name in _keys(table, prefix) if not is_stored(name)]
    if inside := [name for name in known if name.startswith(f"{key}.")]:
        return InputError(f"{setting.origin}: {key} is a table; set its keys, such as {inside[0]}")
    if "." not in key and issubclass(table, Scenario):
        known += ["extends", "mission"]
    if not prefix and (moved := [k for k in known if k.endswith(f".{key.rpartition('.')[2]}")]):
        return InputError(f"{setting.origin}: unknown key {key!r}; did you mean {moved[0]!r}?")
    return InputError(f"{setting.origin}: {unknown('key', key, known)}")


def _keys(table: type[Struct], prefix: str) -> list[str]:
    keys = [f"{prefix}kind"] if issubclass(table, Part) else []
    for field in msgspec.structs.fields(table):
        if isinstance(field.default, Struct):
            keys += _keys(type(field.default), f"{prefix}{field.name}.")
        else:
            keys.append(prefix + field.name)
    return keys
