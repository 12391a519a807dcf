"""Pages that need nothing but themselves: their style, script and data are all inside."""

import base64
import hashlib
from pathlib import Path

import jinja2

_WEB = Path(__file__).parent
_DRAWING = ("common", "chart", "map", "viewer")


def render(page: str, **values: object) -> str:
    """`<page>.html`, with the shared drawing code and `<page>.js`."""
    scripts = [(_WEB / f"{name}.js").read_text("utf-8") for name in (*_DRAWING, page)]
    script = "\n".join(['"use strict";', *scripts])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_WEB),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(f"{page}.html").render(
        script=script,
        script_hash=f"sha256-{digest}",  # the browser runs this script and no other
        style=(_WEB / "style.css").read_text("utf-8"),
        **values,
    )
