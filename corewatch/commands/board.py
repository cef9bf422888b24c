"""`corewatch board`: the live page and the API, fed from Kafka."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from corewatch.board_options import with_address
from corewatch.kafka_options import with_connection
from corewatch.options import BundleFolder, SiteFile

if TYPE_CHECKING:
    from monitor.board.server import Address
    from monitor.kafka.connection import Connection


@with_connection
@with_address
def command(
    connection: "Connection",
    address: "Address",
    bundle: BundleFolder = None,
    site: SiteFile = None,
    stale_s: Annotated[
        float | None,
        Option(min=1, max=86_400, help="Data this old is stale. [default: by its pace]"),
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
    fleet = Fleet(load_site(site, models.plant), stale_s, history)
    server.run(follower.serve(connection, models, fleet, address))
