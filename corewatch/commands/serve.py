"""`corewatch serve`: a worker on Kafka."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from corewatch.kafka_options import with_connection
from corewatch.options import BundleFolder, Host, OwnModels, Port, SiteFile
from monitor.service.settings import Settings

if TYPE_CHECKING:
    from monitor.kafka.connection import Connection


@with_connection
def command(
    connection: "Connection",
    bundle: BundleFolder = None,
    model: OwnModels = None,
    site: SiteFile = None,
    host: Host = Settings.host,
    port: Port = Settings.port,
    partitions: Annotated[
        int, Option(min=1, max=1000, help="For new topics. No more workers than this get work.")
    ] = Settings.partitions,
    max_units: Annotated[
        int, Option(min=1, help="Reject new units while this many are live.")
    ] = Settings.max_units,
    detailed_units: Annotated[
        int, Option(min=0, help="How many units get metrics for each instrument.")
    ] = Settings.detailed_units,
    checkpoint_s: Annotated[
        float, Option(min=0, max=3600, help="Save a changed unit after this long.")
    ] = Settings.checkpoint_s,
    session_s: Annotated[
        float, Option(min=1, max=60, help="Move a worker's units when it is gone this long.")
    ] = Settings.session_s,
    silence_s: Annotated[
        float | None,
        Option(min=1, help="Raise a feed alert after this long. [default: by its pace]"),
    ] = Settings.silence_s,
    forget_s: Annotated[
        float, Option(min=0, help="Forget a unit this long after its feed alert.")
    ] = Settings.forget_s,
    stall_s: Annotated[
        float, Option(min=1, max=86_400, help="Exit when a checkpoint is this long overdue.")
    ] = Settings.stall_s,
) -> None:
    """Assess the snapshots on Kafka, and publish assessments, alerts and metrics."""
    tuning = {name: value for name, value in locals().items() if hasattr(Settings, name)}
    import asyncio
    import os

    from corewatch.own_models import bundle_with, named
    from monitor.service.serve import serve
    from monitor.site import load_site

    models = bundle_with(bundle, named(model))
    in_force = load_site(site, models.plant)

    async def serve_and_exit() -> None:
        # All is committed by now. Faust's agent would wait for its fetch.
        os._exit(await serve(connection, models, Settings(**tuning), in_force))

    asyncio.run(serve_and_exit())
