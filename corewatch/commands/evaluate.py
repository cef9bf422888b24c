from pathlib import Path
from typing import Annotated, Literal

import typer

from corewatch.options import BundleFolder, Seed
from corewatch.outputs import PAGE, check_output, write_output


def command(
    data: Annotated[Path, typer.Argument(help="An NPPAD folder, or a manifest of runs.")],
    format_: Annotated[
        Literal["table", "json"], typer.Option("--format", help="Tables to read, or every figure.")
    ] = "table",
    out: Annotated[Path | None, typer.Option(help="Also write a page with plots here.")] = None,
    leave_out: Annotated[
        bool, typer.Option("--leave-out", help="Also retrain without each scenario in turn.")
    ] = False,
    bundle: BundleFolder = None,
    seed: Seed = 0,
) -> None:
    """Score a bundle on runs that it did not train on."""
    import msgspec

    from corewatch.extras import train_extra
    from export.evaluation.report import page, show
    from export.evaluation.scoring import evaluate
    from monitor.bundle import load_bundle
    from producers.offline import rare_collections

    check_output(out, PAGE)
    with train_extra(), rare_collections():
        evaluation = evaluate(load_bundle(bundle), data, seed, leave_out)
    if format_ == "json":
        print(msgspec.json.encode(evaluation).decode())
    else:
        show(evaluation)
    if out:
        write_output(out, page(evaluation))
