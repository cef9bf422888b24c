"""Writing the file that `--out` names."""

from pathlib import Path

from monitor.errors import InputError

PAGE = (".html", ".htm")


def check_output(out: Path | None, suffixes: tuple[str, ...], option: str = "--out") -> None:
    """Before the work. The name must say what the file holds, so a slip costs no recording."""
    if out is None:
        return
    if out.is_dir():
        raise InputError(f"{option}: expected a file's name, got the folder {str(out)!r}")
    at_risk = out.is_file() and out.stat().st_size
    if out.suffix.lower() not in suffixes and (at_risk or (out.suffix and suffixes == PAGE)):
        hint = ". For a PDF, print the page from a browser" * (out.suffix.lower() == ".pdf")
        raise InputError(f"{option}: expected a name that ends in {suffixes[0]}, got {out}{hint}")
    out.parent.mkdir(parents=True, exist_ok=True)


def write_output(out: Path, text: str) -> None:
    out.write_text(text, encoding="utf-8", errors="backslashreplace")
