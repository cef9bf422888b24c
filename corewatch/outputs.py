"""Writing the file that `--out` names."""

from pathlib import Path

from monitor.errors import InputError

PAGE = (".html", ".htm")


def check_output(out: Path | None, suffixes: tuple[str, ...]) -> None:
    """Before the work. Only a file of the same kind is replaced, so a slip costs no recording."""
    if out is None:
        return
    if out.is_dir():
        raise InputError(f"--out: expected a file's name, got the folder {str(out)!r}")
    if out.is_file() and out.stat().st_size and out.suffix.lower() not in suffixes:
        raise InputError(f"--out: {out} exists and is no {suffixes[0]} file; choose another name")
    out.parent.mkdir(parents=True, exist_ok=True)


def write_output(out: Path, text: str) -> None:
    out.write_text(text, encoding="utf-8", errors="backslashreplace")
