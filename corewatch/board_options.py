"""The options of the commands that serve the board."""

from typing import Annotated, Any

from typer import Option

from corewatch.options import Host, Port, grouped


def _address(
    host: Host = "127.0.0.1",
    port: Port = 8080,
    token: Annotated[
        str | None,
        Option(
            help="What the page and the API must present. Beyond loopback, one is made if none "
            "is given. Prefer COREWATCH_TOKEN: other users can see arguments."
        ),
    ] = None,
    trainees: Annotated[
        bool,
        Option("--trainees", help="Also print a link that shows only readings and rule alarms."),
    ] = False,
) -> Any:
    from monitor.board.server import Address

    return Address(host, port, token, trainees)


with_address = grouped("address", _address)
