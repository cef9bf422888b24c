"""The `corewatch` program: finds the commands, and turns bad input into exit status 2."""

import gc
import importlib
import pkgutil
import sys
from typing import Annotated, Any

import typer

from corewatch import commands
from monitor.errors import InputError, describe


def build() -> Any:
    app = typer.Typer(
        help="A monitor for nuclear plant transients. It advises; it is no safety system.",
        epilog="Each option is also a variable: --topic-prefix is COREWATCH_TOPIC_PREFIX.",
        context_settings={"help_option_names": ["-h", "--help"]},
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_program)
    for module in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{module.name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=module.name)
        else:
            app.command(module.name)(command)
    program = typer.main.get_command(app)
    _finish_commands(program)
    return program


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"corewatch {version('corewatch')}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _finish_commands(group: Any) -> None:
    """List each command with its whole first line, and give each option its variable."""
    for command in getattr(group, "commands", {}).values():
        command.short_help = command.help.partition("\n")[0]
        for option in command.params:
            if option.param_type_name == "option":
                name = max(option.opts, key=len).removeprefix("--")
                option.envvar = "COREWATCH_" + name.replace("-", "_").upper()
                option.show_envvar = False
        _finish_commands(command)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(100_000, 20, 20)  # little of what is imported or assessed has cycles
    try:
        build()(prog_name="corewatch")
    except (InputError, OSError) as error:
        print(f"corewatch: {describe(error)}", file=sys.stderr)
        sys.exit(2)
    finally:
        if "torch" not in sys.modules:  # whose compiler reports what is frozen as leaked
            gc.freeze()  # or the way out would search it all once more
