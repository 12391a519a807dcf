"""The text of a file that a user saved."""

from pathlib import Path

import charset_normalizer

from uav_agent.errors import InputError


def decode_text(data: bytes, path: Path, *last_resorts: str) -> str:
    """By the first encoding that fits. A guess by content would garble some UTF-8 names."""
    order = ["utf_8", "utf_16", "cp1252", *last_resorts]
    fitting = charset_normalizer.from_bytes(data, threshold=100, cp_isolation=order)
    if not fitting:
        raise InputError(f"{path} is not text; save it in UTF-8")
    return str(min(fitting, key=lambda match: order.index(match.encoding)))
