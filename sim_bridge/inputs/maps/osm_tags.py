"""What OpenStreetMap's tags say of a footprint: whether it is a building, and how tall."""

import re
from typing import Any

LEVEL_M = 3.0
_TALLEST_M = 1000.0
_HSTORE = re.compile(r'"((?:[^"\\]|\\.)*)"=>"((?:[^"\\]|\\.)*)"')
_NUMBER = r"(\d+(?:[.,]\d*)?|[.,]\d+)"
_LENGTH = re.compile(
    rf"(?:~|ca\.?|approx\.?)?\s*{_NUMBER}\s*"
    rf"(?:m\.?|met(?:er|re)s?|('|\u2032|\u2019|ft\.?|feet|foot)\s*(?:{_NUMBER}\s*(?:\"|''|\u2033|in))?)?"
)
_OTHER_THINGS = frozenset(
    {"landuse", "natural", "leisure", "highway", "amenity", "boundary", "place", "water"}
    | {"waterway", "railway", "aeroway", "barrier", "indoor", "parking", "area:highway"}
)

Tags = dict[str, Any]


def tags_of(properties: dict[str, Any]) -> Tags:
    """ogr2ogr packs the rarer tags into `other_tags`, and some converters nest them all."""
    tags = dict(properties)
    for nested in filter(None, map(properties.get, ("tags", "other_tags", "all_tags"))):
        tags |= nested if isinstance(nested, dict) else dict(_HSTORE.findall(str(nested)))
    return {
        key.lower().replace("building_", "building:").replace("roof_", "roof:"): value
        for key, value in tags.items()
        if value not in (None, "")
    }


def is_tagged(tags: Tags) -> bool:
    return "building" in tags or "building:part" in tags


def is_part(tags: Tags) -> bool:
    return bool(tags.get("building:part", "no") != "no" and tags.get("building", "no") == "no")


def is_building(tags: Tags, among_tagged: bool) -> bool:
    """In a file with no `building` tags, each footprint is one unless its tags say otherwise."""
    if tags.get("location") == "underground":
        return False
    if is_tagged(tags):
        return is_part(tags) or tags.get("building", "no") != "no"
    if "building:levels" in tags:
        return True
    if not _OTHER_THINGS.isdisjoint(tags):
        return False
    return "height" in tags or not among_tagged or set(tags) <= {"name", "id", "fid"}


def height_m(tags: Tags) -> float | None:
    """To the top of the roof. None if no tag gives it in a form that can be read."""
    for key in ("height", "building:height", "height_m", "est_height"):
        if given_m := _greatest(tags.get(key)):
            return given_m
    if (levels := _greatest(tags.get("building:levels", tags.get("levels")))) and levels < 250:
        roof_m = _greatest(tags.get("roof:height")) or LEVEL_M * (
            _greatest(tags.get("roof:levels")) or 0
        )
        return levels * LEVEL_M + roof_m
    return None


def _greatest(value: Any) -> float | None:
    """Of a list or a range, such as 12;15 or 12-15. Feet become metres."""
    if value is None:
        return None
    values = []
    for text in re.split(r";|,\s|(?<=[\dm])\s*[-–]", str(value).lower()):
        if found := _LENGTH.fullmatch(text.strip()):
            whole, inches = (float((found[n] or "0").replace(",", ".")) for n in (1, 3))
            values.append((whole + inches / 12) * 0.3048 if found[2] else whole)
    return max(values) if values and max(values) <= _TALLEST_M else None
