"""`bayesic train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bayesic.cli import console
from bayesic.cli.options import Label, ModelOptions, Output, Paths, ReadOptions, check_model_output
from bayesic.display import aligned, counted, listing, short

if TYPE_CHECKING:
    from bayesic.model.model import Model

Like = Annotated[
    Path | None,
    typer.Option(metavar="MODEL", help="Reuse this model's columns and settings, to merge later."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Train on a Dask cluster, whose workers read the files."),
]


def train(
    data: Paths,
    output: Output,
    options: ModelOptions,
    reading: ReadOptions,
    label: Label = None,
    like: Like = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn a new model from labelled rows.

    \b
    Examples:
      bayesic train reviews.csv -o reviews.bayes
      bayesic train people.xlsx --label income --column id=ignore -o people.bayes
      bayesic train february.csv --like january.bayes -o february.bayes
    """
    check_model_output(output, data)

    from bayesic.model import file
    from bayesic.model.data import Data
    from bayesic.model.model import Model

    if like:
        other = file.load(like)
        model = Model(options.agreed(other.settings, like), other.schema)
        del other
    else:
        model = Model(options.settings())
    if scheduler:
        from bayesic.model.cluster import fit_sources

        fit_sources(model, [reading.source([path], label) for path in data], scheduler, label)
    else:
        with console.progress("Training") as progress:
            model.fit(Data(reading.source(data, label), label, progress=progress))
    model.note_tuning()
    with file.lock(output):
        file.save(model, output, locked=True)
    report(model, output, kinds=True)


def report(model: "Model", path: Path, kinds: bool = False) -> None:
    """Say what a model holds, now that it is saved."""
    if model.is_empty:
        console.say(f"Saved {path}, which now holds no rows.")
        return
    classes = counted(len(model.classes), "class", "classes")
    console.say(f"Saved {path}: {counted(model.statistics.n_rows, 'row')}, {classes}.")
    if kinds:
        groups = {"label": [model.schema.label]} if model.schema.label else {}
        for column in model.schema.columns:
            groups.setdefault(column.kind, []).append(column.name)
        groups["classes"] = model.classes.tolist()
        rows = (
            (kind, listing(names, 12, lambda n: short(n, 30))) for kind, names in groups.items()
        )
        for line in aligned(rows):
            console.say(f"  {line}")
