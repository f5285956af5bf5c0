"""`bayesic explain` and `bayesic inspect`."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from bayesic.cli import console, output
from bayesic.cli.options import (
    Format,
    FormatOption,
    Keep,
    ModelPath,
    OptionalPaths,
    ReadOptions,
    ResultFormat,
    Text,
    Values,
    option,
)

if TYPE_CHECKING:
    from bayesic.model.explain.inspection import Inspection


def explain(
    model_path: ModelPath,
    reading: ReadOptions,
    data: OptionalPaths = None,
    text: Text = None,
    values: Values = None,
    keep: Keep = None,
    top: Annotated[
        int | None,
        option(
            value="N",
            least=0,
            help="List the N strongest items and sum the rest; 0 for all. Default: 20 in a table.",
        ),
    ] = None,
    format: FormatOption = None,
) -> None:
    """Show the evidence of each word and cell, which adds up to a row's scores.

    For a textbook model, show the working. With no DATA, rows are read from standard input.

    \b
    Examples:
      bayesic explain reviews.bayes --text "Arrived late, but works well"
      bayesic explain people.bayes --set age=41 --set education=Masters
      bayesic explain reviews.bayes new.csv --keep id --top 5 --format json
    """
    from bayesic.model import file, labels
    from bayesic.model.data import Data
    from bayesic.model.explain.explanation import stream

    model, keep = file.load(model_path), list(dict.fromkeys(keep or ()))
    source = reading.examples(model.schema, data, text, values)
    format = output.chosen(format)
    with console.progress("Explaining", shown=not sys.stdout.isatty()) as progress:
        explanations = stream(model, Data(source, keep=keep, progress=progress), number=1)
        if format == Format.table:
            for one in explanations:
                output.write_lines([""] * (one.row > 1) + one.to_text(top).split("\n"))
        elif format == Format.json:
            _write_array(one.to_dict(top or 0) for one in explanations)
        else:
            names = ["row", "prediction", "kind", "column", "value", "count"]
            names += [f"e_{name}" for name in labels.spelled(model.classes)]
            lines = (
                ([*one.kept.values(), one.row, one.prediction, *item[:4]], item.evidence)
                for one in explanations
                for item in one.summary(top or 0)
            )
            _write_csv(output.with_kept(keep, names), lines)


def _write_array(values: Iterable[Any]) -> None:
    """One element a line, as they come."""
    before = "["
    for value in values:
        sys.stdout.write(f"{before}\n{output.to_json(value)}")
        before = ","
    sys.stdout.write("[]\n" if before == "[" else "\n]\n")


def _write_csv(names: list[str], lines: Iterator[tuple[list[Any], Any]]) -> None:
    """Each line is some cells, then numbers. As an array, -inf is not taken for text."""
    import numpy as np

    def batches() -> Iterator[list[Any]]:
        while some := list(islice(lines, 100_000 // len(names) + 1)):
            cells, numbers = zip(*some, strict=True)
            yield [*zip(*cells, strict=True), *np.array(numbers).reshape(len(some), -1).T.copy()]

    output.write_columns(names, batches(), Format.csv)


def inspect(
    model_path: ModelPath,
    top: Annotated[
        int,
        option(
            value="N",
            least=1,
            help="Show N words a class, N values a column, 3N classes and columns. Default: 10.",
        ),
    ] = 10,
    column: Annotated[
        list[str] | None, option(value="NAME", help="Show only this column. Repeatable.")
    ] = None,
    format: ResultFormat = None,
) -> None:
    """Show a model's classes, its tuning, and each column's table or most telling words.

    \b
    Examples:
      bayesic inspect reviews.bayes --top 25
      bayesic inspect people.bayes --column age --format json
    """
    from bayesic.model import file
    from bayesic.model.explain import inspection
    from bayesic.model.inference import position

    found = inspection.inspect(file.load(model_path), top)
    if column:
        names = list(found.columns)
        found.columns = {n: found[n] for n in (names[position(name, names)] for name in column)}
    if format == Format.csv:
        _write_csv(["column", "kind", "value", "class", "measure", "number"], _facts(found))
    else:
        output.write_result(found, format)


def _facts(found: "Inspection") -> Iterator[tuple[list[Any], float]]:
    """An inspection with one number a line."""
    classes = found.classes.tolist()

    def by_class(head: list[Any], **measures: Any) -> Iterator[tuple[list[Any], float]]:
        for measure, numbers in measures.items():
            if numbers is not None:
                pairs = zip(classes, numbers.tolist(), strict=True)
                yield from (([*head, label, measure], number) for label, number in pairs)

    overall = {"rows": found.class_counts, "prior": found.priors, "bias": found.bias}
    yield from by_class([None, found.tuning, None], **overall)
    for column in found.columns.values():
        head = [column.name, column.kind]
        for measure, number in {"importance": column.importance, **column.tuning}.items():
            yield [*head, None, None, measure], number
        yield from by_class([*head, None], **column.parameters)
        for label, words in (*column.words.items(), *column.pairs.items()):
            yield from (([*head, word.word, label, "lift"], word.lift) for word in words)
        for value, count, share, evidence in zip(*column.listed(found.top), strict=True):
            yield from by_class([*head, value], count=count, probability=share, evidence=evidence)
