"""Measure Corewatch on NPPAD's recordings: python -m benchmarks DATA [PART ...]

It starts its own broker on loopback, and prints Markdown tables. Use a quiet machine.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import bridge, commands, history, live, models, throughput
from benchmarks.fleet import Library
from benchmarks.rig import Rig, Table
from monitor.bundle import load_bundle
from monitor.errors import InputError
from tools.broker import Broker

PARTS = {
    "models": models.measure,
    "throughput": throughput.measure,
    "live": live.measure,
    "commands": commands.measure,
    "history": history.measure,
    "bridge": bridge.measure,
    "page": commands.page,
}
COMPARED = {"models", "live", "commands"}
WITHOUT_KAFKA = {"models", "page"}


def markdown(table: Table) -> str:
    rule = ["---", *["---:"] * (len(table.columns) - 1)]
    lines = (f"| {' | '.join(row)} |" for row in [table.columns, rule, *table.rows])
    return "\n".join([f"## {table.title}", "", *lines, ""])


def run(data: Path, parts: list[str], scale: float, beside: Path | None) -> None:
    bundle = load_bundle()
    library = Library(data.resolve(), bundle.plant)
    with ExitStack() as stack:
        folder, address = Path(stack.enter_context(tempfile.TemporaryDirectory())), ""
        if set(parts) - WITHOUT_KAFKA:
            address = stack.enter_context(Broker(folder / "kafka")).address
        rig = Rig(bundle, library, folder, address, scale)
        print(f"Bundle {bundle.id}, scale {scale:g}\n", flush=True)
        for name in parts:
            print(markdown(asyncio.run(PARTS[name](rig))), flush=True)
            if beside and name in COMPARED:
                print(f"The same in {beside}, by its own benchmark:\n", flush=True)
                command = "benchmarks", str(data.resolve()), name, f"--scale={scale}"
                subprocess.run([sys.executable, "-m", *command], cwd=beside, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the NPPAD folder")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="shrink the inputs to this share")
    parser.add_argument("--beside", type=Path, help="a checkout of another version, to time too")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"expected any of {', '.join(PARTS)}, got {unknown[0]!r}")
    if not 0.001 <= options.scale <= 1:
        parser.error(f"--scale: expected 0.001 to 1, got {options.scale:g}")
    try:
        run(options.data, options.parts or list(PARTS), options.scale, options.beside)
    except (InputError, OSError) as error:
        sys.exit(f"benchmarks: {error}")


if __name__ == "__main__":
    main()
