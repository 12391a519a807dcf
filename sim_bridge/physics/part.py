"""The base of the world's replaceable parts, and what a part of one's own is written with."""

from sim_bridge.schema import Section, key

__all__ = ["Part", "key"]


class Part(Section, frozen=True, tag_field="kind"):
    """A table that is one choice among several, named by its `kind`."""
