"""`bayesic evaluate` and `bayesic compare`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bayesic.cli import console, output
from bayesic.cli.options import (
    Format,
    Label,
    ModelOptions,
    Paths,
    ReadOptions,
    ResultFormat,
    check_kind,
    check_output,
    option,
)
from bayesic.messages import BayesicError

if TYPE_CHECKING:
    from bayesic.evaluation import Evaluation


class Method(StrEnum):
    kfold = "kfold"
    holdout = "holdout"
    loo = "loo"
    bootstrap = "bootstrap"


Report = Annotated[Path | None, option(value="FILE.html", help="Also write a page with plots.")]


def evaluate(
    data: Paths,
    options: ModelOptions,
    reading: ReadOptions,
    label: Label = None,
    method: Annotated[Method | None, option(help="Default: kfold.")] = None,
    folds: Annotated[int | None, option(value="N", help="For kfold. Default: 10.")] = None,
    test_size: Annotated[
        float | None,
        option(value="SIZE", help="For holdout: a fraction or a number of rows. Default: 0.2."),
    ] = None,
    repeats: Annotated[
        int | None,
        option(value="N", help="Default: 1 for kfold, 10 for holdout, 20 for bootstrap."),
    ] = None,
    model_path: Annotated[
        Path | None,
        option("--model", value="MODEL", help="Score this saved model on DATA, as it is."),
    ] = None,
    predictions: Annotated[
        bool, option("--predictions", help="Print each row's prediction, not the measures.")
    ] = False,
    report: Report = None,
    format: ResultFormat = None,
) -> None:
    """Measure a model on rows that it has not learned.

    \b
    Examples:
      bayesic evaluate reviews.csv --report report.html
      bayesic evaluate people.csv --label income --textbook --method loo
      bayesic evaluate mails/ --method holdout --test-size 10 --repeats 300
      bayesic evaluate test.csv --model reviews.bayes --format json
    """
    if model_path and (method, folds, test_size, repeats) != (None,) * 4:
        raise typer.BadParameter(
            "--model scores a saved model as it is, so DATA is not split. Leave out --method, "
            "--folds, --test-size and --repeats, or --model."
        )
    _check_report(report, data, labelled=True)

    from bayesic.evaluation.running import resample, score_trained
    from bayesic.evaluation.splits import Plan
    from bayesic.model import file
    from bayesic.model.data import Data

    with console.progress("Reading") as read, console.progress("Evaluating") as scored:
        rows = Data(reading.source(data, label), label, progress=read)
        if model_path:
            model = file.load(model_path)
            model.settings = options.agreed(model.settings, model_path)
            result = score_trained(model, rows)
        else:
            settings = options.settings()
            sizes = {"folds": folds, "test_size": test_size, "repeats": repeats}
            plan = Plan.checked(method and method.value, settings.random_state, **sizes)
            result = resample(settings, rows, plan, scored)
    _write_report(result, report, data)
    if predictions:
        _write_predictions(result, format)
    elif format == Format.csv:
        by_class = list(result.per_class.values())
        output.write_rows(by_class[0]._fields, by_class, format)
    else:
        output.write_result(result, format)


def compare(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Feeds, folders or files of texts.")
    ],
    reading: ReadOptions,
    column: Annotated[
        str | None, option(value="NAME", help="The column of texts, in tables.")
    ] = None,
    entries: Annotated[
        int | None,
        option(value="N", help="Take this many from each. Default: all that the smallest has."),
    ] = None,
    drop_frequent: Annotated[
        int, option(value="N", help="Commonest words to drop. Default: 30.")
    ] = 30,
    test_size: Annotated[
        float | None, option(value="SIZE", help="A fraction or a number of entries to hold out.")
    ] = None,
    repeats: Annotated[int, option(value="N", help="How often to hold out. Default: 50.")] = 50,
    top: Annotated[int, option(value="N", help="Words to show for each source. Default: 15.")] = 15,
    random_state: Annotated[
        int, option("--random-state", "--seed", value="N", help="Default: 0.")
    ] = 0,
    report: Report = None,
    format: ResultFormat = None,
) -> None:
    """Find how well words tell sources apart, and which words mark each.

    By default 20 entries are held out: a fifth if that is more, but at most two fifths.

    \b
    Examples:
      bayesic compare north.rss south.rss
      bayesic compare letters/ essays/ --drop-frequent 100 --top 30
    """
    _check_report(report, sources, labelled=False)

    from bayesic.evaluation import comparison

    result = comparison.compare(
        {name: reading.source([name]) for name in comparison.distinct(sources)},
        column=column,
        entries=entries,
        drop_frequent=drop_frequent,
        test_size=test_size,
        repeats=repeats,
        top=top,
        random_state=random_state,
    )
    _write_report(result.evaluation, report, sources)
    if format == Format.csv:
        rows = ((name, *word) for name, words in result.words.items() for word in words)
        output.write_rows(["source", "word", "lift", "count", "elsewhere"], rows, format)
    else:
        output.write_result(result, format)


def _check_report(report: Path | None, inputs: list[str], labelled: bool) -> None:
    if report:
        check_output(report, inputs)
        from bayesic.evaluation.report import START  # says at once if matplotlib is missing
        from bayesic.sources.files import would_read

        if would_read(inputs, report, labelled):
            raise BayesicError(
                f"{report} is among the inputs' files, and would be read as one of them. "
                "Choose another folder."
            )
        check_kind(report, "report", START.encode())


def _write_report(result: "Evaluation", report: Path | None, inputs: list[str]) -> None:
    if report:
        result.report(report, ", ".join(Path(name).name or name for name in inputs))
        console.say(f"Wrote {report}.")


def _write_predictions(result: "Evaluation", format: Format | None) -> None:
    from bayesic.model.labels import spelled

    names = ["row", "repeat", "label", "prediction", *(f"p_{c}" for c in spelled(result.classes))]
    batches = (
        [part.row + 1, part.repeat + 1, part.label, part.prediction, *part.probabilities.T]
        for part in result.prediction_batches()
    )
    output.write_columns(names, batches, format)
