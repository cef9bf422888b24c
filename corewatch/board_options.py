"""The options of the commands that serve the board."""

from typing import Annotated

from typer import Option

PORT = 8080

Token = Annotated[
    str | None,
    Option(
        help="What the page and the API must present. Beyond loopback, one is made if none is "
        "given. Prefer COREWATCH_TOKEN: other users can see arguments."
    ),
]
