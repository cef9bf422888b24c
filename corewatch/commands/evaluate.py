from pathlib import Path
from typing import Annotated, Literal

import typer

from corewatch.options import OwnModels, Seed
from corewatch.outputs import PAGE, check_output, write_output


def command(
    data: Annotated[Path, typer.Argument(help="An NPPAD folder, or a manifest of runs.")],
    format_: Annotated[
        Literal["table", "json", "csv"],
        typer.Option("--format", help="Tables to read, every figure, or a row for each run."),
    ] = "table",
    out: Annotated[Path | None, typer.Option(help="Also write a page with plots here.")] = None,
    leave_out: Annotated[
        bool, typer.Option("--leave-out", help="Also retrain without each scenario in turn.")
    ] = False,
    bundle: Annotated[
        list[Path] | None, typer.Option(help="A bundle to score. Give several to compare them.")
    ] = None,
    model: OwnModels = None,
    noise: Annotated[
        bool | None, typer.Option(help="Add noise. By default, only to runs that have none.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Score a bundle on runs that it did not train on."""
    import msgspec

    from corewatch.extras import extra
    from corewatch.frames import to_csv
    from corewatch.own_models import named, to_compare
    from export.evaluation.report import page, rows, show
    from export.evaluation.scoring import evaluate
    from monitor.errors import InputError
    from producers.offline import rare_collections

    check_output(out, PAGE)
    bundles = to_compare(bundle or [None], named(model))
    if out and len(bundles) > 1:
        raise InputError("--out writes the page of one bundle; compare several with --format csv")
    with extra("train"), rare_collections():
        found = {n: evaluate(each, data, seed, leave_out, noise) for n, each in bundles.items()}
    if format_ == "json":
        print("\n".join(msgspec.json.encode(each).decode() for each in found.values()))
    elif format_ == "csv":
        print(to_csv(rows(found), header=True), end="")
    else:
        show(found)
    if out:
        write_output(out, page(*found.values()))
