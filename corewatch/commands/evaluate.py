import gc
from pathlib import Path
from typing import Annotated, Literal

import typer

from corewatch.options import BundleFolder, Seed


def command(
    data: Annotated[Path, typer.Argument(help="An NPPAD folder, or a manifest of runs.")],
    format_: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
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

    gc.set_threshold(1_000_000)  # assessments are many small lists, and hold no cycles
    with train_extra():
        evaluation = evaluate(load_bundle(bundle), data, seed, leave_out)
    if format_ == "json":
        print(msgspec.json.encode(evaluation).decode())
    else:
        show(evaluation)
    if out:
        out.write_text(page(evaluation), encoding="utf-8")
