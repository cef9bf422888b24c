"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

BundleFolder = Annotated[
    Path | None, typer.Option("--bundle", help="A bundle to use in place of the built-in models.")
]
OwnModels = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        metavar="NAME=FILE.onnx|MODULE:OBJECT",
        help="Your own tagger, forecaster, validator or inference, in place of the bundle's.",
    ),
]
SiteFile = Annotated[
    Path | None,
    typer.Option("--site", help="The site's own settings. `corewatch site` prints a start."),
]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds every random choice.")]

Command = Callable[..., None]


def grouped(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """A decorator that replaces a command's parameter `name` by the options that `build` takes."""
    shared = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]

        @functools.wraps(command)
        def wrapper(**options: Any) -> None:
            built = build(**{each: options.pop(each) for each in shared})
            command(**options, **{name: built})

        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapper

    return decorate
