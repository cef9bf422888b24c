"""`corewatch bridge`: a live source's readings as snapshots on Kafka."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from corewatch.extras import extra
from corewatch.kafka_options import with_connection
from corewatch.options import BundleFolder, Host, Port, SiteFile, grouped
from monitor.errors import InputError

if TYPE_CHECKING:
    from monitor.kafka.connection import Connection

command = Typer(
    help="Publish a live source's readings.", no_args_is_help=True, rich_markup_mode=None
)


def _login(
    server_cert: Annotated[Path | None, Option(help="The server's certificate, to trust.")] = None,
    insecure: Annotated[bool, Option("--insecure", help="Neither verify nor encrypt.")] = False,
    identity: Annotated[
        Path, Option(help="The folder of this client's key and certificate, made if need be.")
    ] = Path("~/.config/corewatch/opcua"),
    username: Annotated[
        str | None, Option(help="Its password is COREWATCH_OPCUA_PASSWORD.")
    ] = None,
) -> dict[str, Any]:
    given = dict(locals())
    import os

    password = os.environ.get("COREWATCH_OPCUA_PASSWORD", "")
    return given | {"identity": identity.expanduser(), "password": password}


@command.command()
@with_connection
@grouped("login", _login)
def opcua(
    login: dict[str, Any],
    connection: "Connection",
    url: Annotated[str | None, Argument(help="The server, as opc.tcp://host:4840.")] = None,
    unit: Annotated[str, Option(help="The unit's name.")] = "unit-1",
    drill: Annotated[
        str | None, Option(metavar="SCENARIO[:SIZE]", help="Start a local server that plays this.")
    ] = None,
    speed: Annotated[float, Option(min=0.01, max=100, help="Of that drill.")] = 10,
    site: SiteFile = None,
    bundle: BundleFolder = None,
    host: Host = "127.0.0.1",
    port: Port = 8001,
) -> None:
    """Subscribe to an OPC UA server, read-only, and publish a snapshot every period."""
    import asyncio

    from monitor.bundle import load_bundle
    from monitor.kafka.decoding import NAME
    from monitor.service import logs
    from monitor.site import load_site

    with extra("opcua"):
        from producers.opcua import running
        from producers.opcua.access import Access

    if bool(url) == bool(drill):
        raise InputError("expected either a server's address, or --drill")
    if not NAME.fullmatch(unit):
        raise InputError(
            f"--unit: expected a short name with no control character, got {unit!r:.80}"
        )
    models = load_bundle(bundle)
    given = load_site(site, models.plant), unit, connection, (host, port)
    access = Access(url, **login) if url else None
    logs.configure()
    asyncio.run(
        running.run(access, *given)
        if access
        else running.run_drill(models, drill or "", speed, *given)
    )


@command.command()
@grouped("login", _login)
def browse(
    login: dict[str, Any],
    url: Annotated[str, Argument(help="The server, as opc.tcp://host:4840.")],
    under: Annotated[str | None, Option(metavar="NODE", help="Browse only below this.")] = None,
    site: SiteFile = None,
    bundle: BundleFolder = None,
) -> None:
    """Print a site's file that maps the plant's tags to an OPC UA server's variables."""
    import asyncio

    from monitor.bundle import load_bundle
    from monitor.site import load_site

    with extra("opcua"):
        from producers.opcua import nodes, running
        from producers.opcua.access import Access

    plant = load_site(site, load_bundle(bundle).plant).plant
    print(*nodes.draft(plant, asyncio.run(running.browse(Access(url, **login), under))), sep="\n")
