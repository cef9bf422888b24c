"""The NPPAD data set as a manifest, with its known faults put right. See docs/model-card.md."""

from pathlib import Path

from export.data.manifest import Entry
from monitor.errors import InputError
from monitor.messages import NORMAL

TABLES = "Operation_csv_data"
ONSET_S = 100.0  # the reports say 0.5 s, which holds for the turbine trip alone

SIZED = {name: name for name in ["LOCA", "SLBIC", "SGATR", "SGBTR", "FLB", "LLB", "LR", "RI", "RW"]}
SIZED["LOCAC"] = "LOCA"  # noisy instruments cannot tell a cold leg from a hot one
ONSETS_S = {"TT": 0.0, "LOF": ONSET_S, "LACP": ONSET_S}
MISLABELLED = {("LOCAC", 26)}  # really a steam line break


def tables(folder: Path) -> Path | None:
    """The folder of scenario folders, given it or its parent."""
    for each in (folder / TABLES, folder):
        if any((each / name).is_dir() for name in SIZED):
            return each
    return None


def entries(root: Path) -> list[Entry]:
    """SLBOC moves no thermal-hydraulic instrument, and is left out."""
    found = [
        Entry(path, scenario, size, ONSET_S, size % 10 == 3)
        for folder, scenario in SIZED.items()
        for size, path in sorted((_size(p), p) for p in (root / folder).glob("*.csv"))
        if (folder, size) not in MISLABELLED
    ]
    for folder, onset_s in ONSETS_S.items():
        found += [
            Entry(path, folder, None, onset_s, False) for path in root.glob(f"{folder}/*.csv")
        ]
    # MD, ATWS and SP hold no fault, and all are one trace. Normal is a planned power reduction.
    healthy = [*sorted(root.glob("MD/*.csv"))[:1], *root.glob("Normal/*.csv")]
    return found + [Entry(path, NORMAL, None, None, False) for path in healthy]


def _size(path: Path) -> int:
    try:
        return abs(int(path.stem))
    except ValueError:
        raise InputError(
            f"{path}: expected a run named for its size, such as 53.csv. Move it out of the folder"
        ) from None
