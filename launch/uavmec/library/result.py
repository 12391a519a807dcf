"""What every function of the library gives back, and how it is shown."""

import html
import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from rich.console import Console
from rich.table import Table

from uavmec.console import plain_console

if TYPE_CHECKING:
    import pandas


class TextTable(NamedTuple):
    headings: Sequence[str]  # may be none
    rows: Sequence[Sequence[str]]


Block = TextTable | str


class Result(ABC):
    """It shows itself as its command would, in a terminal or a notebook."""

    @property
    def succeeded(self) -> bool:
        """False where its command would exit with status 1."""
        return True

    def to_dict(self) -> dict[str, Any]:
        """What its command prints with `--json`."""
        return msgspec.json.decode(to_json(self._figures()), type=dict[str, Any])

    def to_dataframe(self) -> "pandas.DataFrame":
        """Unless its class says otherwise, `to_dict` as one row."""
        import pandas

        return pandas.json_normalize(self._rows())

    @abstractmethod
    def blocks(self) -> list[Block]:
        """The lines and tables that people read."""

    @abstractmethod
    def _figures(self) -> Mapping[str, object]: ...

    def _rows(self) -> list[dict[str, Any]]:
        return [self.to_dict()]

    def __repr__(self) -> str:
        text = io.StringIO()
        print_blocks(plain_console(file=text, force_terminal=False), self.blocks())
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        # The classes keep Jupyter from reading dollar signs in a user's text as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, self.blocks()))}</div>'
        )


def to_json(figures: Mapping[str, object]) -> bytes:
    return msgspec.json.encode(figures, enc_hook=str)


def print_blocks(console: Console, blocks: Iterable[Block]) -> None:
    if not console.is_terminal:
        console.width = 200  # a file or a pipe has no edge to fold a figure at
    for block in blocks:
        if isinstance(block, str):
            console.print(block, soft_wrap=True)
            continue
        table = Table(box=None, pad_edge=False)
        for heading in block.headings:
            table.add_column(heading, overflow="fold")
        for row in block.rows:
            table.add_row(*row)
        console.print(table)


def _html(block: Block) -> str:
    def cells(tag: str, texts: Sequence[str]) -> str:
        each = (f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>' for text in texts)
        return f"<tr>{''.join(each)}</tr>"

    if isinstance(block, str):
        return "".join(f"<p>{html.escape(line)}</p>" for line in block.splitlines() if line)
    body = "".join(cells("td", row) for row in block.rows)
    return f"<table><thead>{cells('th', block.headings)}</thead><tbody>{body}</tbody></table>"
