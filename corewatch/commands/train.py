from pathlib import Path
from typing import Annotated

import typer

from corewatch.options import Seed


def command(
    data: Annotated[Path, typer.Argument(help="An NPPAD folder, or a manifest of runs.")],
    out: Annotated[Path, typer.Option(help="The folder to write the bundle to.")],
    plant: Annotated[Path | None, typer.Option(help="A profile. Default: NPPAD's.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A rough bundle within minutes.")] = False,
    effort: Annotated[
        float, typer.Option(min=0.001, max=1000, help="Multiplies the networks' training steps.")
    ] = 1.0,
    seed: Seed = 0,
) -> None:
    """Train a bundle of models on recorded runs."""
    from corewatch.extras import extra
    from monitor.bundle import check_destination, save_bundle
    from monitor.plant import BUILT_IN

    with extra("train"):
        from export.training.train import QUICK, train

    check_destination(out)
    save_bundle(train(data, plant or BUILT_IN, effort * (QUICK if quick else 1), seed), out)
    print(f"Wrote {out}. Use it with --bundle {out}")
