"""The list of commands, and what becomes of their errors."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

import bayesic
from bayesic.cli import console
from bayesic.cli.options import grouped
from bayesic.messages import BayesicError

# For each command, its module and its name there.
COMMANDS = {
    "train": "train:train",
    "predict": "predict:predict",
    "explain": "explain:explain",
    "inspect": "explain:inspect",
    "evaluate": "evaluate:evaluate",
    "learn": "update:learn",
    "forget": "update:forget",
    "merge": "update:merge",
    "compare": "evaluate:compare",
    "mail": "mail:app",
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"bayesic {bayesic.__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Naive Bayes for raw text, mail, feeds and mixed tables.

    \b
    Examples:
      bayesic train reviews.csv -o reviews.bayes
      bayesic predict reviews.bayes --text "Arrived late, but works well"
      bayesic train --help
    """


def command(names: Sequence[str] = tuple(COMMANDS)) -> Any:
    """The parser for some of the commands."""
    app = typer.Typer(
        callback=_top,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in names:
        module, _, attribute = COMMANDS[name].partition(":")
        found = getattr(import_module(f"bayesic.cli.{module}"), attribute)
        if isinstance(found, typer.Typer):
            app.add_typer(found, name=name)
        else:
            app.command(name)(grouped(found))
    return typer.main.get_command(app)


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    arguments = list(arguments) or ["--help"]
    try:
        with console.notes():
            status = _invoke(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        return 141  # what a shell reports of any program whose reader has left
    except (KeyboardInterrupt, typer.Abort):
        message, status = "Interrupted.", 130
    except typer.TyperException as error:
        message, status = _usage(error), 2
    except BayesicError as error:
        message, status = str(error), 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        message, status = f"{place}{error.strerror or error}.", 1
    except MemoryError:
        message, status = "Out of memory. In training, --max-features bounds the model.", 1
    console.say(f"bayesic: {message}")
    return status


def _invoke(arguments: list[str]) -> int:
    parser = command(arguments[:1]) if arguments[0] in COMMANDS else command()
    try:
        with parser.make_context("bayesic", arguments) as context:
            parser.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    return 0


def _usage(error: Any) -> str:
    context = getattr(error, "ctx", None)
    message = " ".join(error.format_message().split()).removeprefix("Invalid value: ")
    message = message.replace(": Value error, ", ": ")
    stop = "" if message.endswith((".", "?", ")")) else "."
    return f"{message}{stop} See '{context.command_path if context else 'bayesic'} --help'."
