"""The `corewatch` program: finds the commands, and turns bad input into exit status 2."""

import importlib
import pkgutil
import sys
from typing import Any

import typer

from corewatch import commands
from monitor.errors import InputError


def build() -> Any:
    app = typer.Typer(
        help="A monitor for nuclear plant transients. It advises; it is no safety system.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{module.name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=module.name)
        else:
            app.command(module.name)(command)
    return _with_variables(typer.main.get_command(app))


def _with_variables(command: Any) -> Any:
    """Let COREWATCH_TOPIC_PREFIX stand for --topic-prefix, and so on for every option."""
    for option in command.params:
        if option.param_type_name == "option":
            name = max(option.opts, key=len).removeprefix("--")
            option.envvar = "COREWATCH_" + name.replace("-", "_").upper()
    for child in getattr(command, "commands", {}).values():
        _with_variables(child)
    return command


def main() -> None:
    try:
        build()(prog_name="corewatch")
    except (InputError, OSError) as error:
        print(f"corewatch: {error}", file=sys.stderr)
        sys.exit(2)
