"""`corewatch board`: the live page and the API, fed from Kafka."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from corewatch.board_options import PORT, Token
from corewatch.kafka_options import with_connection
from corewatch.options import BundleFolder, Host, Port, SiteFile

if TYPE_CHECKING:
    from monitor.kafka.connection import Connection


@with_connection
def command(
    connection: "Connection",
    bundle: BundleFolder = None,
    site: SiteFile = None,
    host: Host = "127.0.0.1",
    port: Port = PORT,
    token: Token = None,
    stale_s: Annotated[
        float | None,
        Option(min=1, max=86_400, help="Data this old is stale. [default: 3 periods, or 10]"),
    ] = None,
    history: Annotated[
        int, Option(min=50, max=20_000, help="How many snapshots to keep of each unit.")
    ] = 720,
) -> None:
    """Serve the live page and the JSON API for all units on Kafka."""
    from monitor.board import follower, server
    from monitor.board.fleet import Fleet
    from monitor.bundle import load_bundle
    from monitor.site import load_site

    models = load_bundle(bundle)
    in_force = load_site(site, models.plant)
    fleet = Fleet(in_force.plant, stale_s or max(10, 3 * models.plant.period_s), history)
    server.run(follower.serve(connection, models, fleet, host, port, token))
