"""Arguments and options that several commands share."""

import dataclasses
import functools
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer

from bayesic.messages import BayesicError
from bayesic.model.settings import KINDS, Settings
from bayesic.sources import read
from bayesic.sources.contract import Source

if TYPE_CHECKING:
    from bayesic.model.schema import Schema


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def option(*names: str, value: str | None = None, least: int | None = None, help: str) -> Any:
    """An option whose help says its default itself, if it has one."""
    return typer.Option(*names, metavar=value, min=least, help=help, show_default=False)


_DATA_HELP = "Tables, texts, folders, mail or feeds. - is standard input."

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Paths = Annotated[list[str], typer.Argument(metavar="DATA", help=_DATA_HELP)]
OptionalPaths = Annotated[list[str] | None, typer.Argument(metavar="DATA", help=_DATA_HELP)]
Output = Annotated[Path, option("--output", "-o", value="MODEL", help="The model file to write.")]
Label = Annotated[
    str | None,
    option(value="COLUMN", help="The labels. Default: label, class or target, else the last."),
]
Text = Annotated[str | None, option("--text", value="TEXT", help="One text, in place of DATA.")]
Values = Annotated[
    list[str] | None,
    option("--set", value="NAME=VALUE", help="A cell of one row, in place of DATA. Repeatable."),
]
FormatOption = Annotated[
    Format | None, option("--format", help="Default: table on a terminal, csv for rows in a pipe.")
]
ResultFormat = Annotated[Format | None, option("--format", help="Default: table.")]
Keep = Annotated[
    list[str] | None,
    option(value="COLUMN", help="Copy this column, such as an id, over. Repeatable."),
]


@dataclass
class ReadOptions:
    """What files may leave in doubt. The names are those of `bayesic.read`."""

    encoding: Annotated[str | None, option(value="NAME", help="Such as utf-8 or cp1252.")] = None
    separator: Annotated[
        str | None, option(value="CHAR", help="Or tab, space, or none for one text a line.")
    ] = None
    header: Annotated[
        bool | None, option("--header/--no-header", help="Whether a row names the columns.")
    ] = None
    decimal: Annotated[str | None, option(value="MARK", help="The decimal mark: . or ,")] = None
    day_first: Annotated[
        bool | None, option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None
    sheet: Annotated[
        str | None, option(value="NAME", help="A workbook's sheet, or its number from 1.")
    ] = None

    def source(self, paths: Sequence[str], label: str | None = None) -> Source:
        return read(*paths, label=label, **vars(self))

    def examples(
        self, schema: "Schema", paths: list[str] | None, text: str | None, values: list[str] | None
    ) -> Source:
        """The rows to classify: from DATA, from --text and --set, or else from a pipe."""
        from bayesic.sources.files import TypedSource
        from bayesic.sources.raw import Options

        if text is None and not values:
            if not paths and (sys.stdin is None or sys.stdin.isatty()):
                raise typer.BadParameter("Give DATA, --text or --set, or pipe rows in.")
            return self.source(paths or ["-"])
        if paths:
            raise typer.BadParameter("Give either DATA, or --text and --set.")
        cells = _pairs(values or [], "--set", "NAME=VALUE", str.partition)
        if text is not None:
            cells = {_text_column(schema): text} | cells
        return TypedSource(cells, Options(**vars(self)))


def _text_column(schema: "Schema") -> str:
    used = [schema.columns[i] for i in schema.used]
    texts = [column for column in used if column.is_text] or used
    if len(texts) != 1:
        from bayesic.sources.raw import listed

        raise BayesicError(
            "--text needs a model with one text column. "
            f"Use --set NAME=VALUE with its columns: {listed([c.name for c in used])}."
        )
    return texts[0].name


@dataclass
class ModelOptions:
    """The settings of a model. None is an option that was not given."""

    textbook: Annotated[
        bool | None, option("--textbook", help="No tuning: Gaussian numbers, counted words.")
    ] = None
    refine: Annotated[
        bool | None, option("--refine", help="More accurate; cannot learn, forget or merge.")
    ] = None
    columns: Annotated[
        list[str] | None,
        option(
            "--column",
            value="[NAME=]KIND",
            help=f"The kind of a column, or of all. Repeatable. Kinds: {', '.join(KINDS)}.",
        ),
    ] = None
    alpha: Annotated[
        float | None, option(value="X", help="Smoothing; 0 is none. Default: tuned, or 1.")
    ] = None
    prior_alpha: Annotated[
        float | None, option(value="X", help="Smoothing of the class prior. Default: 0.")
    ] = None
    class_prior: Annotated[
        list[str] | None,
        option(value="CLASS=SHARE", help="Repeat for each class, or give uniform."),
    ] = None
    ddof: Annotated[
        float | None, option(value="X", help="Variances divide by n - X. Default: 0.")
    ] = None
    ngrams: Annotated[
        int | None, option(value="N", help="1 is words; 2 is words and word pairs.")
    ] = None
    min_token_length: Annotated[int | None, option(value="N", help="Drop shorter words.")] = None
    stop_words: Annotated[str | None, option(value="FILE|english", help="Words to leave out.")] = (
        None
    )
    drop_frequent: Annotated[
        int | None, option(value="N", help="Leave out the N most frequent words.")
    ] = None
    min_count: Annotated[int | None, option(value="N", help="Drop rarer words.")] = None
    max_features: Annotated[
        int | None, option(value="N", help="Keep at most N words and pairs a column.")
    ] = None
    random_state: Annotated[
        int | None, option("--random-state", "--seed", value="N", help="Default: 0.")
    ] = None
    n_jobs: Annotated[int | None, option(value="N", help="Threads. Default: all cores.")] = None

    def given(self) -> dict[str, Any]:
        """The options that were given, as parameters of `NaiveBayes`."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name, flag, form in (
            ("columns", "--column", "NAME=KIND"),
            ("class_prior", "--class-prior", "CLASS=SHARE"),
        ):
            if values := given.get(name):
                alone = len(values) == 1 and "=" not in values[0]
                given[name] = values[0] if alone else _pairs(values, flag, form, str.rpartition)
        if self.stop_words not in (None, "english"):
            from bayesic.sources.files import words_in

            given["stop_words"] = words_in(given["stop_words"])
        return given

    def settings(self) -> Settings:
        return Settings(**self.given())

    def agreed(self, settings: Settings, path: Path) -> Settings:
        """The settings of an existing model. Options that would change it are refused."""
        wanted = dataclasses.replace(settings, **self.given())
        for name, value in vars(settings).items():
            if value != getattr(wanted, name) and name != "n_jobs":
                raise BayesicError(
                    f"{path} was made with {name}={value!r:.60}, which cannot change. "
                    "Leave that option out, or train a new model."
                )
        return wanted


def _pairs(
    values: Sequence[str], flag: str, form: str, split: Callable[[str, str], tuple[str, str, str]]
) -> dict[str, str]:
    """The names and values of a repeated NAME=VALUE option."""
    found: dict[str, str] = {}
    for given in values:
        name, equals, value = split(given, "=")
        if not equals:
            raise typer.BadParameter(f"{given!r} is not {form}.", param_hint=flag)
        if name in found:
            raise typer.BadParameter(f"{name!r} is given twice.", param_hint=flag)
        found[name] = value
    return found


def check_output(path: Path, inputs: Sequence[str] = ()) -> None:
    """Refuse, before any long work, a file that cannot be written or would replace an input."""
    real = Path(os.path.realpath(path))
    if str(path) == "-" or (real.exists() and not real.is_file()):
        raise BayesicError(f"Cannot write {path}: it is not a regular file. Give a file name.")
    if not real.parent.is_dir():
        raise BayesicError(f"Cannot write {path}: there is no folder {real.parent}.")
    if not os.access(real.parent, os.W_OK) or (real.exists() and not os.access(real, os.W_OK)):
        raise BayesicError(f"Cannot write {path}: permission denied. Choose another place.")
    if real.exists() and any(os.path.exists(given) and real.samefile(given) for given in inputs):
        raise BayesicError(f"{path} is one of the inputs, and would be lost. Choose another name.")


def check_model_output(path: Path, inputs: Sequence[str] = ()) -> None:
    from bayesic.model.container import MAGIC

    check_output(path, inputs)
    check_kind(path, "model", MAGIC)


def check_kind(path: Path, kind: str, start: bytes) -> None:
    """Refuse to replace another kind of file, as `bayesic train -o *.csv` would."""
    if path.exists():
        with path.open("rb") as file:
            if not start.startswith(file.read(len(start))):
                raise BayesicError(f"{path} exists and is not a {kind}. Choose another name.")


def grouped(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make each field of a parameter that is a dataclass, such as `ReadOptions`, an option."""
    hints = get_type_hints(function, include_extras=True)
    groups: dict[str, Any] = {
        n: hint for n, hint in hints.items() if dataclasses.is_dataclass(hint)
    }
    own = inspect.signature(function).parameters.values()
    parameters = [p.replace(annotation=hints[p.name]) for p in own if p.name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    @functools.wraps(function)
    def spread(**given: Any) -> Any:
        for name, group in groups.items():
            given[name] = group(*(given.pop(field.name) for field in dataclasses.fields(group)))
        return function(**given)

    flat = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    vars(spread)["__signature__"] = inspect.Signature(flat)
    spread.__annotations__ = {p.name: p.annotation for p in flat}
    return spread
