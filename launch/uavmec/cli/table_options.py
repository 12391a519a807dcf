"""Options of the commands that read a user's table."""

from typing import Annotated

from typer import Option

ColumnChoices = Annotated[
    str | None,
    Option(
        metavar="COLUMN=HEADING,...",
        help="Which column of a CSV file is which, and its unit, such as current_ma=Amps.",
    ),
]
