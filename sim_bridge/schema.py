"""How the settings of a scenario or an algorithm are declared."""

import msgspec
from msgspec import Meta


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a TOML file. Each key is `Annotated[type, key(...)]`, with a default."""


def key(least: float, most: float, description: str) -> Meta:
    """The range and the meaning of a number in a table."""
    return Meta(ge=least, le=most, description=description)
